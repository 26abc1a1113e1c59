"""Makes one result of a field's recordings of one day, and hands a person's decisions on from result to result."""
