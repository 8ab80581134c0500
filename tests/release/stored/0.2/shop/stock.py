def count_bikes():
    return 40
