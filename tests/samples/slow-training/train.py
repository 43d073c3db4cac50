"""A small text classifier with three ordinary faults. `proftui record -- python train.py` made the trace beside it."""

import random

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

WORDS = [f"word{number}" for number in range(20_000)]


class Reviews(Dataset):
    def __len__(self):
        return 320

    def __getitem__(self, index):
        text = random.Random(index).choices(WORDS, k=32)
        tokens = [WORDS.index(word) for word in text]
        return torch.tensor(tokens), index % 2


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(len(WORDS), 128)
        layer = nn.TransformerEncoderLayer(128, 4, 512, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(128, 2)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens)).mean(1))


def log_weights(model):
    return {name: weight.detach().abs().median() for name, weight in model.named_parameters()}


model = Classifier()
optimizer = torch.optim.AdamW(model.parameters())
for tokens, labels in DataLoader(Reviews(), batch_size=16):
    loss = nn.functional.cross_entropy(model(tokens), labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    log_weights(model)
print(f"loss {loss.item():.3f}")
