"""The wide search: where one set of segments lies on another when nothing says where to look."""
