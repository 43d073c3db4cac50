"""Nsight Systems, nvprof and trtexec."""
