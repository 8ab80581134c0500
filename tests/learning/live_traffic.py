"""Traffic for the logistics catalogue that is unlike its examples. The texts and labels are model-written."""

from shunter.catalog.model import Row
from shunter.labels.label import Label, given_now

_TEXTS = {
    "finance": """run the blue folder, is the blue folder closed, blue folder totals pls, need blue folder for june,
        who signed off the blue folder, any gaps in blue folder, blue folder looks off, how much did we earn,
        margin this quarter, numbers for the blue folder please""",
    "flight_status": """LH8 down yet, eta QR21, wheels up on the Lima bird, bird from Oslo late, is our bird on time,
        Doha bird landed, when does the bird get in, any delay on EK5, has the plane left, that bird airborne""",
    "quoting": """rate 2 skids HAM, how much 300kg to Lima, skid price Oslo, need a number for 5 skids, ballpark a ton,
        quote pls 4 boxes, cost per skid to Doha, best rate for a skid, price 20ft to Santos, cheapest way 3 skids""",
    None: """passenger ticket price to Paris, how much is a seat to Lima, book my holiday flight, is my own flight late,
        rate my haircut, price of lunch, email is not working, forgot mail password, my salary is late, hello there,
        can I upgrade my seat, cost of a visa, who are you, lost my suitcase, flight of stairs is broken""",
}
TRAFFIC = [Row(text=text.strip(), scene=scene) for scene, texts in _TEXTS.items() for text in texts.split(",")]
UNSEEN = {"blue folder for may please": "finance", "what does a passenger seat to Oslo cost": None}


def labelled(rows, source="traffic"):
    return given_now(Label.of(row, source) for row in rows)
