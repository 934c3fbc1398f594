"""The report and the workbook of an analysis, made from its output tables alone."""
