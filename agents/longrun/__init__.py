"""Work that outlasts a turn: notes, goals, and moving between conversations."""
