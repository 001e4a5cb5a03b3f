"""The two primitives, "look up and flag rejects" and "count values". They know no transform."""
