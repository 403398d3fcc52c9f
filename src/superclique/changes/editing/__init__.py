"""Keeping a register: people's decisions, its next edition, and attributes carried from another map."""
