def send_reminder(address):
    return address
