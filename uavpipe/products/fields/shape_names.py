"""Classifies a shape's name, in English, Portuguese, Spanish or Chinese."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

NameClass = Literal["field", "farm", "obstacle", "possible_obstacle", "neutral", "unnamed"]
"""`possible_obstacle`: an obstacle term among other words, as in "Casa Branca", which may be a field's name."""
_MAX_CLASSIFIED_LENGTH = 300


def _build_pattern(latin_terms: str, chinese_terms: str) -> str:
    """Return a regex for any of the whitespace-separated terms, which are regexes themselves.

    A Latin term matches as a whole word or its plural, and `_` in it is an optional space.
    A Chinese term matches anywhere.
    """
    latin, chinese = ("|".join(sorted(terms.split(), key=len, reverse=True)) for terms in (latin_terms, chinese_terms))
    return rf"(?:(?<![a-z])(?:{latin.replace('_', ' ?')})(?:e?s)?(?![a-z])|{chinese})"


_PROHIBITION = _build_pattern(
    r"""(?:no|non|not|never|do_not|dont|not_to_be)_(?:spray|treat|appl[yi]|fertili[sz]|spread|crop|plant)[a-z]*
    no_go do_not no_entry keep_out keep_off exclud(?:e|ed) exclusion un(?:sprayed|treated|cropped|planted)
    (?:nao|sem|no|sin|proibido|prohibido)_(?:aplic|pulveri|fumig|adub|fertiliz|abon|trat|roci|asperj|entrar)[a-z]*
    exclus(?:ao|oes) exclui(?:r|d[ao]) proibid[ao] prohibid[ao]""",
    "禁[止喷噴施飞飛区區入] [严嚴]禁 (?:勿|不|不要|不可|不得)(?:[喷噴施]|打[药藥]|作[业業]) 排除 非作[业業]",
)
_OBSTACLE = _build_pattern(
    """obstacle obstruction hazard pond fishpond lake lagoon dam reservoir water waterway watercourse waterhole tank
    pool swamp marsh bog wetland billabong river creek stream brook canal channel ditch drain gully gullies spring well
    borehole house farmhouse homestead home dwelling cottage building shed barn silo workshop office school church
    village yard farmyard garden greenhouse pump pumphouse cemetery cemeteries grave graveyard pylon pole tower
    power_line substation road highway track driveway railway airstrip wood woodland forest bush scrub tree hedge
    hedgerow windbreak shelterbelt buffer riparian reserve rock quarry beehive apiary
    siding (?:loading|cane)_pad football soccer futebol futbol
    obstaculo lago lagoa acude represa barragem reservatorio tanque agua brejo pantano banhado charco alagado rio
    riacho corrego ribeirao canais vala valeta dreno nascente poco erosao vocoroca casa sede moradia residencia predio
    edificacao edificacoes construcao benfeitoria galpao galpoes barracao curral escola igreja vila patio horta
    cemiterio poste torre rede_eletrica estrada rodovia carreador caminho ferrovia mata mato floresta arvore
    quebra_vento reserva app preservacao pedra pedreira apiario
    laguna estanque embalse presa reservorio alberca jaguey cienaga humedal estero arroyo quebrada acequia zanja
    drenaje manantial pozo vivienda edificio construccion bodega galpon cobertizo corral escuela iglesia pueblo
    cementerio camino carretera callejon bosque arbol arboleda guadual cortavientos? rompevientos? amortiguamiento
    roca colmena""",
    """障[碍礙]物? [鱼魚虾蝦水池山]?塘 蓄?水池 [鱼魚]?池 水[库庫] 水域 水面 湖泊?
    河[流道]? 溪流? 水?[沟溝]渠? 水?渠道? 水?[坝壩] 沼[泽澤]地? [湿濕]地 [水机機]?井
    房[屋子]? 屋 民[房居] 住宅 宅基地 建[筑築]物? [仓倉][库庫] [工大]棚
    泵站 [学學]校 村[庄莊] [坟墳][地墓]? 墓地? [道公铁鐵]?路 [机機]耕道 [树樹竹森]林
    林[地带帶] 防[风風护護]林带? [树樹]木? [电電][线線]?[杆桿] [铁鐵电電]塔 高[压壓][线線] [缓緩][冲衝][区區带帶]
    保[护護][区區] 蜂[场場箱]""",
)
_FIELD = _build_pattern(
    """field block plot paddock parcel crop cane sugarcane ratoon
    talhao talhoes lote gleba quadra parcela bloco bloque campo cana canavial canaveral lavoura cultivo
    suerte tablon""",
    "地[块塊] [号號]地 甘?蔗[地田园園]? 耕地 田",
)
_FARM = _build_pattern(
    "farm estate property plantation fazenda sitio propriedade finca hacienda rancho", "[农農][场場] [庄莊][园園]"
)
_MODIFIER = _build_pattern(
    """[a-z] the and old new big small large little main top bottom upper lower north south east west fish farm duck
    irrigation machinery storage dirt access native area zone strip
    velh[ao] nov[ao] grande pequen[ao] principal norte sul leste oeste legal permanente nativa ciliar faixa zona
    irrigacao peixe bomba fazenda el la viej[ao] nuev[ao] sur este franja riego finca""",
    r"[东東南西北大小老新旧舊](?=\w) [一二三四五六七八九十号號第] [区區]域?",
)
_CONNECTOR = _build_pattern("de da do del la el", "的")
_TOPONYMS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_OBSTACLE}(?= (?:side|view|field|paddock|farm|estate)$)",  # Dam side, House paddock
        rf"(?P<head>^(?:talhao|gleba|quadra|suerte|tablon|canavial) (?:{_CONNECTOR} )+){_OBSTACLE}",  # Talhão da Lagoa
        rf"(?P<head>^(?:fazenda|sitio|finca|hacienda) (?:{_CONNECTOR} )*){_OBSTACLE}",  # Fazenda Lagoa Azul
        rf"{_OBSTACLE}(?=[边邊旁东東南西北前后後]+{_FIELD}$)",  # 鱼塘边地块
    )
)
"""Names of fields and farms that are called after an obstacle."""


@lru_cache(1024)
def classify_name(name: str) -> NameClass:
    """Return what `name` says about the kind of its shape."""
    text = _normalize_name(name)
    if is_prohibition(name):
        return "obstacle"
    for toponym in _TOPONYMS:
        text = toponym.sub(lambda match: match.groupdict().get("head", "") + "named", text)
    if re.search(_OBSTACLE, text):
        connector = f"|{_CONNECTOR}" if re.match(_OBSTACLE, text) else ""  # "Norte da lagoa" is not the pond
        remainder = re.sub(f"{_OBSTACLE}|{_MODIFIER}{connector}", "", text)
        return "possible_obstacle" if any(map(str.isalpha, remainder)) else "obstacle"
    if re.search(_FIELD, text):
        return "field"
    if re.search(_FARM, text):
        return "farm"
    return "neutral" if text else "unnamed"


def is_prohibition(name: str) -> bool:
    """Return whether `name` forbids treatment, as "no spray" does."""
    return bool(re.search(_PROHIBITION, _normalize_name(name)))


def _normalize_name(name: str) -> str:
    """Return `name` in lower case without accents or apostrophes, with camelCase and joined words split by spaces."""
    decomposed = unicodedata.normalize("NFKD", name[:_MAX_CLASSIFIED_LENGTH])
    text = re.sub("[\u0300-\u036f'\u2019]", "", decomposed)
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_|(?<=\w)[-.](?=\w)", " ", text).casefold().split())
