# Sample data: the examples are model-written and model-labelled.
name: flight_status
description: Departures, arrivals and delays of flights and the air cargo on them
queue: agents.flight_status
patterns:
  - '^(what is the |check the )?status of flight [a-z0-9]{2} ?\d{1,4}\W*$'
keywords: [flight status]
examples:
  - has CX880 landed yet
  - is flight LH8401 on time
  - when does the freighter from Incheon arrive
  - track air waybill 160-12345675
  - did our cargo make it onto last night's flight
  - what is the ETA of EK9822 in Dubai
  - has the plane left Frankfurt
  - why is the flight to Miami delayed
  - was this morning's Doha flight cancelled
  - where is my air shipment right now
  - what time does QR8140 take off
  - check whether the pallets were offloaded in Anchorage
  - did the cargo catch its connection in Istanbul
  - is the typhoon holding up departures from Taipei
  - new arrival time for the diverted flight
  - is the aircraft still in the air
  - which flight is our AWB booked on, and has it departed
  - any update on flight BA64
  - check if the flight has arrived
  - track the flight for me
  - is AF6740 running late
  - status of KL808
  - has SQ7366 been delayed
