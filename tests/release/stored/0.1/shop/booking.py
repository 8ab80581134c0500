from prices import daily_rate


class Booking:
    def total(self):
        return daily_rate()
