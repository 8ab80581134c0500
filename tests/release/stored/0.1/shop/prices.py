def daily_rate():
    return 12
