"""The words of each command's answer. A module's `document` builds them from the command's result."""
