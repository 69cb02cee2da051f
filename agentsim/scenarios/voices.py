"""The Piper voices that callers speak in. Only the English ones have been run."""

from agentsim.languages import for_language
from agentsim.scenarios.schema import Scenario

# By language, or by language and region. The names are those of rhasspy/piper-voices' voices.json.
USUAL_VOICES = {
    "ar": ("ar_JO-kareem-medium",),
    "bg": ("bg_BG-dimitar-medium",),
    "ca": ("ca_ES-upc_ona-medium",),
    "cs": ("cs_CZ-jirka-medium", "cs_CZ-kasandra-medium"),
    "cy": ("cy_GB-gwryw_gogleddol-medium",),
    "da": ("da_DK-talesyntese-medium",),
    "de": ("de_DE-thorsten-medium", "de_DE-kerstin-low"),
    "el": ("el_GR-rapunzelina-medium",),
    "en": ("en_US-john-medium", "en_US-ljspeech-medium"),
    "es": ("es_ES-davefx-medium", "es_MX-ald-medium"),
    "es-mx": ("es_MX-ald-medium", "es_MX-claude-high"),
    "eu": ("eu_ES-antton-medium", "eu_ES-maider-medium"),
    "fa": ("fa_IR-amir-medium", "fa_IR-gyro-medium"),
    "fi": ("fi_FI-harri-medium",),
    "fr": ("fr_FR-siwis-medium", "fr_FR-tom-medium"),
    "hi": ("hi_IN-pratham-medium", "hi_IN-priyamvada-medium"),
    "hu": ("hu_HU-anna-medium", "hu_HU-imre-medium"),
    "id": ("id_ID-news_tts-medium",),
    "is": ("is_IS-bui-medium", "is_IS-salka-medium"),
    "it": ("it_IT-paola-medium", "it_IT-serena-medium"),
    "ka": ("ka_GE-natia-medium",),
    "ko": ("ko_KR-kss-medium",),
    "lv": ("lv_LV-aivars-medium",),
    "ml": ("ml_IN-arjun-medium", "ml_IN-meera-medium"),
    "nb": ("no_NO-talesyntese-medium",),
    "ne": ("ne_NP-chitwan-medium",),
    "nl": ("nl_NL-pim-medium", "nl_BE-nathalie-medium"),
    "no": ("no_NO-talesyntese-medium",),
    "pl": ("pl_PL-darkman-medium", "pl_PL-gosia-medium"),
    "pt": ("pt_BR-faber-medium", "pt_BR-cadu-medium"),
    "pt-pt": ("pt_PT-tugão-medium",),
    "ro": ("ro_RO-mihai-medium",),
    "ru": ("ru_RU-denis-medium", "ru_RU-irina-medium"),
    "sk": ("sk_SK-lili-medium",),
    "sl": ("sl_SI-artur-medium",),
    "sq": ("sq_AL-edon-medium",),
    "sv": ("sv_SE-nst-medium", "sv_SE-lisa-medium"),
    "sw": ("sw_CD-lanfrica-medium",),
    "te": ("te_IN-maya-medium", "te_IN-venkatesh-medium"),
    "tr": ("tr_TR-dfki-medium",),
    "uk": ("uk_UA-mykyta-high", "uk_UA-tetiana-high"),
    "ur": ("ur_PK-fasih-medium",),
    "vi": ("vi_VN-vais1000-medium",),
    "zh": ("zh_CN-huayan-medium",),
}


def caller_voices(scenario: Scenario) -> tuple[str, ...]:
    """Chooses the callers' voices, which are none where every line is recorded. Raises BadInput."""
    calls = scenario.calls
    if all(turn.audio for dialogue in calls.dialogues for turn in dialogue.turns):
        return ()
    if voices := calls.voices or for_language(USUAL_VOICES, scenario.language):
        return tuple(voices)
    raise scenario.origin.at("language").error(
        f"callers have no default voice in {scenario.language!r}; use a code such as en or pt-BR, "
        "set calls.voices to Piper voices that can speak it, or give recordings"
    )
