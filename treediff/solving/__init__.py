"""The steps of `Solver`: options, fitting a design, searching a language, batches and reports."""
