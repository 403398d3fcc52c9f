"""The objective and its loop: assignment, the dictionary prior and groupings."""
