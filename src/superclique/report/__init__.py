"""What a match leaves on disk: tables, layers, pictures and the HTML report."""
