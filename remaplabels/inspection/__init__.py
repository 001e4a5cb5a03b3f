"""From one label to a record, from all records to a diagnosis, and from that to a proven fix."""
