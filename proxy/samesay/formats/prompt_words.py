"""The words from which applications build the labels of a prompt, and what each label holds.

A label made of these alone tells nothing about a user, so it may also name a template.
"""

from enum import Enum, auto
from functools import lru_cache

from samesay.formats import vocabulary
from samesay.formats.vocabulary import words


class Role(Enum):
    BRIEF = auto()  # how the model is to behave
    WRAPPER = auto()  # a pasted text of any length, which may hold labels of its own
    GIVEN = auto()  # something short to work on
    QUESTION = auto()
    OPTIONS = auto()
    REPLY = auto()
    SPEAKER = auto()


# English first. Then Romance, Germanic, Slavic, and other languages.
_WORDS = {
    Role.BRIEF: """
        constraints criteria example examples format goal guidelines instruction instructions
        objective persona role rubric rules step steps style tone
        consigne consignes exemple ejemplo exemplo esempio instrucción instrucciones instrução
        instruções istruzioni anweisung anweisungen beispiel rolle инструкция пример роль
        指令 示例 角色 指示 지시
    """,
    Role.WRAPPER: """
        abstract article code content context contexts conversation dialog dialogue document
        documents e-mail email essay evidence excerpt history input mail message paragraph passage
        post review snippet source sources story text ticket transcript tweet
        avis contexte critique entrée texte artículo contexto documento entrada mensaje reseña texto
        avaliação mensagem contesto recensione testo bewertung dokument eingabe kontext nachricht
        rezension tekst kontekst документ контекст отзыв сообщение текст bağlam metin teks konteks
        ngữ_cảnh văn_bản κείμενο نص النص السياق पाठ संदर्भ
        上下文 文本 文章 文档 评论 输入 背景 入力 文脈 本文 レビュー テキスト 문맥 본문 리뷰 입력
    """,
    Role.GIVEN: """
        claim comment description fact facts feedback headline hint hypothesis observation premise
        problem prompt reference request scenario schema sentence statement task title topic truth
        url utterance word
        affirmation hypothèse phrase prémisse problème tâche afirmación frase hipótesis oración
        premisa problema tarea tarefa aufgabe aussage behauptung satz thema задача утверждение
        任务 句子 前提 假设 題目 题目 문장
    """,
    Role.QUESTION: """
        q query question
        requête pregunta consulta pergunta domanda întrebare frage vraag fråga spørgsmål spørsmål
        вопрос запрос питання запитання pytanie otázka soru kérdés kysymys pertanyaan câu_hỏi
        ερώτηση سؤال السؤال سوال שאלה प्रश्न सवाल প্রশ্ন คำถาม 问题 問題 质问 質問 질문 문제
    """,
    Role.OPTIONS: """
        candidates categories choice choices classes labels option options
        choix opciones opções opzioni optionen opties варианты seçenekler
        选项 選項 選択肢 보기 선택지
    """,
    Role.REPLY: """
        a action answer category class classification completion decision emotion explanation grade
        intent judgement judgment label mood output polarity prediction priority rating rationale
        reason reasoning reply response result score sentiment solution sql summary team thought
        translation urgency verdict
        catégorie réponse résumé sortie traduction categoría respuesta resumen salida sentimiento
        traducción categoria resposta resumo risposta răspuns antwort ausgabe kategorie stimmung
        übersetzung zusammenfassung antwoord svar ответ категория перевод тональность відповідь
        odpowiedź odpověď cevap yanıt válasz vastaus jawaban trả_lời απάντηση جواب الجواب إجابة
        الإجابة پاسخ תשובה उत्तर जवाब উত্তর คำตอบ 答案 回答 输出 情感 类别 答え 出力 답 답변 정답 출력
    """,
    Role.SPEAKER: "ai assistant human user",
}
_ROLES = {word.casefold(): role for role, text in _WORDS.items() for word in words(text)}

# These only narrow another word, as in "Final Answer".
_MODIFIERS = words("""
    actual additional b background best c candidate chat correct current customer d expected final
    first follow follow-up followup given gold ground helpful intermediate last latest model movie
    film my new next original overall predicted previous product proposed relevant retrieved search
    second short standalone student support system target the true up your
    correcta correcte finale
""")


@lru_cache(maxsize=1024)
def role_of(label: str, key: str) -> Role | None:
    """None unless every word is a prompt word."""
    parts = [key] if key in _ROLES else [w.removesuffix("'s") for w in key.split(" ")]
    if len(parts) > 1 and parts[-1] == "a":  # "Response A"
        parts.pop()
    heads = [word for word in parts if word in _ROLES]
    if not heads or not all(word in _ROLES or word in _MODIFIERS for word in parts):
        return None
    # "Document 2" is a prompt's, and "Article 2" a contract's.
    if label[-1].isdigit() and heads[-1] not in vocabulary.NUMBERED:
        return None
    return _ROLES[heads[-1]]
