"""The languages: their grammars, their drawing, and the search problems that they define."""
