from shunter.catalog.files import write_together
from shunter.catalog.rows import json_lines


def write_rows(path, rows):
    write_together({path: json_lines(rows)})
