import unicodedata

import pytest

from tests.checkouts import index_of, retrieve

PATHS = [
    "app/orders/[id]/page.tsx",
    "app/users/[id]/page.tsx",
    "app/(shop)/settings/page.tsx",
    "app/(admin)/settings/page.tsx",
    "app/@modal/(.)photo/page.tsx",
    "app/docs/[[...slug]]/page.tsx",
    "app/old pages/about us/page.tsx",
    "app/c++/page.tsx",
    "app/it's #1, too/page.tsx",
    "app/页面/page.tsx",
    "pages/[id].tsx",
    "routes/+page.ts",
    "routes/users.$id.tsx",
    ".storybook/page.tsx",
    unicodedata.normalize("NFD", "app/café/page.tsx"),
]


@pytest.fixture(scope="module")
def files_for(tmp_path_factory):
    index = index_of(tmp_path_factory.mktemp("site"), dict.fromkeys(PATHS, "export default function Page() {}"))
    return lambda text: retrieve(index, text)[1]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "sentence",
    [
        "rename Page to View in {}.",
        "rename Page in `./{}`",
        "move {} to the attic",
        "In `{}`, rename Page to View",
        "rename Page to View (see {}:12)",
    ],
)
def test_a_path_names_one_file_whatever_it_holds(files_for, path, sentence):
    assert files_for(sentence.format(unicodedata.normalize("NFC", path))) == [path]


@pytest.mark.parametrize(
    "written",
    [
        r"app\users\[id]\page.tsx",
        "users/[id]/page.tsx:12:3",
        "(APP/Users/[id]/page.tsx)",
        "app/users/[id]/",
        r"app/users/\[id\]/page.tsx",
        "https://example.com/site/blob/main/app/users/%5Bid%5D/page.tsx",
    ],
)
def test_a_path_is_found_as_people_write_it(files_for, written):
    assert files_for(f"rename Page in {written}") == ["app/users/[id]/page.tsx"]


def test_a_link_to_a_file_names_it(files_for):
    link = "https://example.com/site/blob/main/app/users/%5Bid%5D/page.tsx#L3-L9"
    assert files_for(f"fix the typo in {link}") == ["app/users/[id]/page.tsx"]
