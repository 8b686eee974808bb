"""Alert quality on labelled data: the table, the sensitivity curve, the band and the ablation."""
