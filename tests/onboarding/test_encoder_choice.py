import pytest

from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, Catalog
from shunter.catalog.samples import sample_folder
from shunter.encoders.language import needs_multilingual
from shunter.encoders.prepare import prepare_encoder
from shunter.settings import Settings


@pytest.mark.parametrize(
    ("languages", "encoder"),
    [("en", DEFAULT_ENCODER), ("English,en-GB", DEFAULT_ENCODER), ("en, pt-BR", MULTILINGUAL_ENCODER)],
)
def test_init_chooses_the_encoder_by_the_languages(cli, tmp_path, languages, encoder):
    assert cli("init", tmp_path, "--languages", languages).code == 0
    assert load_catalog(tmp_path).config.encoder == encoder


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Se encarga de los reembolsos y de las preguntas sobre facturas", True),
        ("سفارش من کجاست", True),
        ("HttpClient.SendAsync throws ObjectDisposedException in SocketsHttpHandler when it is reused", False),
        ("where is my parcel?", False),
    ],
)
def test_other_languages_are_told_from_english_and_from_code(text, foreign):
    assert needs_multilingual([text], prepare_encoder(Catalog(), Settings())) is foreign


def test_import_chooses_by_the_text_unless_an_encoder_is_named(cli, tmp_path):
    table = tmp_path / "agents.csv"
    table.write_text("scene,description\nfaturas,Envia segundas vias de faturas e recibos\n", encoding="utf-8")
    cli("import", table, "--into", tmp_path / "chosen")
    cli("import", table, "--into", tmp_path / "named", "--encoder", DEFAULT_ENCODER)
    assert load_catalog(tmp_path / "chosen").config.encoder == MULTILINGUAL_ENCODER
    assert load_catalog(tmp_path / "named").config.encoder == DEFAULT_ENCODER


@pytest.mark.slow
def test_a_portuguese_request_finds_its_scene_from_english_descriptions(cli, tmp_path):
    rows = [f"{scene.name}\t{scene.description}" for scene in load_catalog(sample_folder("software")).scenes]
    (tmp_path / "agents.tsv").write_text("\n".join(["scene\tdescription", *rows]))
    assert cli("import", tmp_path / "agents.tsv", "--into", tmp_path / "desk", "--languages", "en,pt").code == 0
    decision = load_router(tmp_path / "desk").route("validar dados do usuário no cadastro")
    assert decision.candidates[0].scene == "user/registration"
