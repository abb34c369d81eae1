"""The parts that agents with finitely many arms share."""
