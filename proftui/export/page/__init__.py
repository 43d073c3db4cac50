"""A report of one page, in HTML or Markdown. `content` decides what it says, and the two writers how."""
