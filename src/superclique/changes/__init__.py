"""What has changed: the status of each map feature, and the lines that the map lacks."""
