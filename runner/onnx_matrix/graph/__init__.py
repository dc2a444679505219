"""Reading and cutting a ModelProto. Nothing here runs a model or knows of a cell."""
