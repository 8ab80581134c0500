# The phrases that the splitter looks for, by language. Commas separate them, and case and accents do not matter.
# The lists are model-written. Every language's lists apply to every message, so a new language only needs a new block.
#
# conjunctions        join either two nouns or two requests
# also                announce another request
# then                announce a request that must wait for the earlier ones
# first               announce a request that the one before it must wait for
# request_openers     start a request: question words and polite formulas
# commands            imperative verbs, which start a request and also count as words about its subject
# request_endings     end a request, in a language that puts the verb last
# request_markers     show that a sentence is a request, wherever they stand in it
# back_references     refer to something that was already said
# continuations       start a noun phrase or a narrative, which is not a request of its own
# conditions          start a clause that is incomplete without the next one
# incomplete_endings  cannot end a request, as "you" in "can you also…"
# reproduction        show that a message is a bug report, whose commands are steps to reproduce
# fillers             say nothing about the subject
# greetings, courtesies, farewells   are not requests; a name may follow a greeting or a farewell
english:
  conjunctions: and, but, plus
  also: >-
    also, additionally, in addition, besides that, separately, meanwhile, in the meantime, at the same time,
    by the way, btw, on top of that, apart from that, while you're at it, while you are at it, one more thing,
    another thing, on another note, on a separate note, secondly, thirdly, lastly, finally, p.s, ps, oh and
  then: >-
    then, after that, after this, after which, afterwards, afterward, subsequently, following that, once that's done,
    once that is done, once done, when that's done, when that is done, when done, when you're done, when you are done,
    once you have that, once you have it, once you've done that
  first: but first, before that, before you do that, beforehand
  request_openers: >-
    what, what's, whats, when, when's, where, where's, which, who, who's, why, how, how's, is, isn't, are, was, were,
    do, does, did, has, have, can, could, will, would, should, may i, am i, please, pls, kindly, let, let's,
    i need, i want, i wish, i would, i'd, i'm looking, i am looking, i wonder, we need, we want, we would, we'd,
    need, lets, im looking, i m looking, looking for, i d, id like, may we
  commands: >-
    add, approve, arrange, ask, book, build, buy, calculate, call, cancel, change, chase, check, close, compare,
    confirm, convert, create, delete, deploy, draft, email, e-mail, explain, find, fix, follow up, forward, generate,
    get, give, help, implement, issue, list, look, mail, make, move, notify, open, order, pay, play, prepare, put,
    quote, raise, rate, read, reconcile, refund, remind, remove, rename, reply, reserve, reset, review, run, schedule,
    search, send, set, share, show, start, stop, summarise, summarize, tell, track, transfer, translate, turn, update,
    use, verify, write
  request_markers: please, pls, kindly, can you, could you, would you, need, needs, would like
  back_references: it, it's, that, this, them, they, those, one, there, he, him, she, her
  continuations: >-
    a, an, the, my, our, your, his, her, its, their, some, any, other, no, not, all, this, that, these, those, it, it's,
    they, he, she, there, we, we're, we've, i, i've, i'm, for, to, from,
    in, on, at, of, with, by, or, as, so, because, since, if, last, yesterday, about, into, over, under, within,
    without, near, nearby, around, via, per
  conditions: >-
    if, unless, once, after, before, since, because, as, although, while, in case, when the, when i, when we, when you,
    when it, when they, when my, when our, using
  incomplete_endings: i, we, can you, could you, would you, will you, do you, to, the, a, of, by, until, till, since, is, are, will
  reproduction: >-
    reproduce, repro, replicate, reproduction, what i did, steps taken, steps i took, i did the following, i tried,
    i have tried, i've tried, expected result, expected behavior, expected behaviour, actual result, actual behavior,
    actual behaviour, to recreate, how to trigger, how to see it, i followed these steps, here's what happens,
    here is what happens, here's what happened, here is what happened, this is what happens
  fillers: >-
    i, me, we, us, you, it, them, him, be, been, about, up, out, now, just, soon, asap, today, know, think, like,
    possible, urgent, urgently, advise, anything, something, else, more, question, questions, thing, things, few, couple,
    two, three, following, below, back, best, next, way, can't, don't, ok, okay, first, take, care, handle, these
  greetings: hi, hello, hey, dear, good morning, good afternoon, good evening, good day, morning, greetings
  courtesies: >-
    hope you are, hope you're, hope you had, hope all, hope this, i hope you are, i hope you're, i hope you had,
    i hope all, i hope this, how are you, how's it going, thanks for, thank you for, sorry to bother, sorry for,
    looking forward, i look forward, we look forward, let me know if you have, let me know if you need,
    please let me know if you have, please let me know if you need, have a nice, have a good, have a great
  farewells: >-
    thanks, thank you, many thanks, thanks a lot, thanks again, thanks in advance, thank you in advance, thanks so much,
    thank you very much, thank you so much, thx, cheers, regards, best, best regards, kind regards, warm regards,
    thanks and regards, best wishes, all the best, sincerely, yours sincerely, yours faithfully, sent from my, bye
portuguese:
  conjunctions: e, mas
  also: >-
    também, além disso, adicionalmente, já agora, a propósito, entretanto, enquanto isso, ao mesmo tempo, outra coisa,
    mais uma coisa, aproveitando, aproveite e, aproveita e, por último, por fim
  then: depois, depois disso, em seguida, a seguir, de seguida, após isso, então, feito isso, quando terminar
  first: mas primeiro, mas antes, antes disso
  request_openers: >-
    qual, quais, quanto, quanta, quantos, quantas, quando, onde, como, quem, o que, por que, porquê, que horas, cadê,
    será, há, tem, está, vai, pode, podes, podem, poderia, consegue, por favor, favor, preciso, precisamos, quero,
    queria, queremos, gostaria, gostava, me
  commands: >-
    abra, abre, adicione, adiciona, agende, agenda, apague, apaga, atualize,
    avise, avisa, cancele, cancela, cobre, cobra, confirme, confirma, corrija, cote, crie, cria, defina, define, diga,
    diz, emita, encaminhe, envie, envia, enviar, escreva, escreve, faça, faz, fazer, gere, informe, lembre, lembra,
    ligue, liga, desligue, desliga, mande, manda, marque, marca, mostre, mostra, põe, prepare, procure, procura,
    reserve, reserva, responda, toque, toca, veja, vê, verifique, verifica, verificar
  request_markers: por favor, precisa, precisamos, preciso, poderia
  back_references: isso, isto, disso, ele, ela, eles, elas, dele, dela
  continuations: >-
    o, os, um, uma, meu, minha, nosso, nossa, seu, sua, este, esta, esse, essa, isso, ele, ela, eles, temos, de, da,
    dos, das, para, em, na, com, ou, porque, ontem
  conditions: se, caso, assim que, logo que, já que, quando o, quando a, depois de, depois que, antes de
  incomplete_endings: eu, de, para, até, pode, podes, poderia, você
  reproduction: reproduzir, resultado esperado, comportamento esperado, já tentei
  fillers: eu, nós, você, lhe, que, isto, ajudar, saber, possível, urgente, agora, hoje, coisas, dúvida, dúvidas
  greetings: olá, oi, bom dia, boa tarde, boa noite, prezado, prezada, prezados, caro, cara, caros
  courtesies: tudo bem, espero que, obrigado por, obrigada por, obrigado pela, obrigada pela, fico no aguardo, aguardo
  farewells: >-
    obrigado, obrigada, muito obrigado, muito obrigada, desde já agradeço, grato, grata, atenciosamente, att,
    cumprimentos, melhores cumprimentos, com os melhores cumprimentos, abraço, abraços, um abraço, cordialmente
persian:
  conjunctions: و, اما, ولی
  also: همچنین, هم چنین, ضمنا, در ضمن, علاوه بر این, به علاوه, راستی, همزمان, یک چیز دیگر, در آخر
  then: سپس, بعدش, بعد از آن, بعد از اون, پس از آن, و بعد, آنگاه, آن وقت, بعدا
  first: ولی اول, اما اول, اما ابتدا, قبل از آن, قبلش, پیش از آن
  request_openers: لطفا, خواهشمندم, آیا, چرا, چطور, چگونه, چقدر, چه, کجا, کدام, میشه, می‌شود, می‌توانید, می‌تونی, می‌خواهم, می‌خوام
  request_endings: >-
    کن, کنید, کنین, بکن, بده, بدهید, بدید, بفرست, بفرستید, بگو, بگویید, بگید, بگیر, بگیرید, بزن, بزنید, بنویس, بنویسید,
    بگذار, بذار, بساز, بخوان, ببین, بیاور, بنداز, بفرمایید, فرمایید, نمایید, چیست, چیه, کجاست, چنده, چقدره, چطوره, چطور است,
    چقدر است, چند است, می‌خواهم, می‌خوام, می‌خواهیم, لازم دارم, نیاز دارم, نیاز داریم
  request_markers: لطفا, لازم, نیاز
  back_references: آن, اون, آنها, آنرا
  continuations: ما, یا, چون, که, دیروز
  conditions: اگر, اگه, وقتی, چون, هر وقت
  reproduction: بازتولید, مراحل تکرار, نتیجه مورد انتظار
  fillers: من, به, را, رو, از, در, با, برای, این, آن, هم, است, یک, کمک, فوری, ممکن
  greetings: سلام, با سلام, سلام و احترام, با سلام و احترام, درود, صبح بخیر, وقت بخیر, روز بخیر, جناب, سرکار
  courtesies: خسته نباشید, امیدوارم, حالتان چطور است, منتظر پاسخ
  farewells: ممنون, ممنونم, خیلی ممنون, مرسی, متشکرم, تشکر, با تشکر, سپاس, با سپاس, با احترام, ارادتمند
