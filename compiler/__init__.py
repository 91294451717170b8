"""Rule text and trees become a checked rule model, Experta rules and the fast evaluator."""
