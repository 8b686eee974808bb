"""One lane's model: what it expects, how it sees a window, and what it remembers."""
