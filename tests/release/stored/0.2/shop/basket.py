from prices import daily_rate


class Basket:
    def total(self):
        return daily_rate()
