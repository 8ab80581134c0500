# What mail programs and their users write, by language. Commas separate the phrases; case and accents do not matter.
# The lists are model-written. Every language's lists apply to every message, so a new language only needs a new block.
#
# from, to, date, subject   the names of headers above a quoted or forwarded message
# wrote              the verb of a line such as "On Monday, Ana wrote:"
# reply, forward     prefixes of a subject
# forwarded          the line above a forwarded message
# original           the line above a quoted message, or a help desk's mark below which nothing is new
# greetings          start a line that only greets
# courtesies         start a sentence that is only polite
# sign_offs          make up the line above a signature
# notices            start a line that a mail program, a gateway or a help desk added
# legal, legal_openers   occur in footers, and start them
# message_fields     the labels of a form's field for the request itself
# other_fields       the labels of fields about the sender
# headings           the headings of ticket templates
# automatic_subjects, bounce_subjects   start the subject of an automatic reply or a bounce
# automatic, bounce  occur in their bodies; a body needs two
# pointers           show that a message is about an earlier one: "any news?", "see below"
# fillers            words that say nothing about what a message is for
english:
  from: from, sender
  to: to, cc, bcc, reply-to, importance, attachments, organization, priority, when, where
  date: date, sent
  subject: subject, title
  wrote: wrote, writes, said, replied, commented
  reply: re
  forward: fw, fwd
  forwarded: forwarded message, begin forwarded message
  original: >-
    original message, reply message, previous message, please type your reply above this line,
    please reply above this line, reply above this line, type your reply above this line, write above this line,
    please write above this line, do not write below this line, please do not write below this line,
    reply above this line to add a comment
  greetings: hi, hello, hey, hiya, dear, good morning, good afternoon, good evening, good day, greetings, to whom it may concern
  courtesies: >-
    hope you are, hope you're, hope all is, hope this finds, hope this email finds, hope you had, i hope you are, i hope you're, i hope all is,
    i hope this finds, i hope this email finds, i hope this message finds,
    i hope you had, i trust this finds, thanks in advance, thank you in advance, many thanks in advance,
    thanks for your, thank you for your, thanks for getting back, thank you for getting back, thanks for the quick,
    sorry to bother, looking forward to, i look forward to, we look forward to, have a nice, have a good, have a great,
    any help would be, any help is, i appreciate your, appreciate your
  sign_offs: >-
    thanks, thank you, many thanks, thanks a lot, thanks again, thanks so much, thank you very much, thank you so much,
    thanks in advance, thank you in advance, with thanks, thx, cheers, regards, best, best regards, kind regards,
    kindest regards, warm regards, warmest regards, with kind regards, with best regards, thanks and regards,
    thanks & regards, rgds, br, best wishes, warm wishes, warmly, all the best, sincerely, sincerely yours, yours,
    yours sincerely, yours faithfully, yours truly, respectfully, take care, talk soon
  notices: >-
    sent from my phone, sent from my mobile, sent from my iphone,
    sent from my, sent from mail for, sent from outlook, sent from yahoo, sent from gmail, sent with proton,
    sent via the samsung, get outlook for, yahoo mail:, you don't often get email from, some people who received this message,
    caution: this, caution: external, warning: this email, external email:, external sender, this email originated from,
    this message originated from, this email is a service from, delivered by zendesk, powered by freshdesk,
    to add additional comments, your request (, view ticket:, view this ticket, ticket link:,
    view this email in, this email has been checked for viruses,
    this email has been scanned, this message has been scanned, virus-free, you received this message because,
    you are receiving this, you're receiving this, reply to this email directly, to unsubscribe from this,
    to unsubscribe send an email to,
    please consider the environment, think before you print, this email was sent from a contact form,
    this e-mail was sent from a contact form, this message was sent from, this is a multi-part message
  legal: >-
    confidential, confidentiality, privileged, intended recipient, intended only, intended solely, intended for the,
    addressee, named recipient, in error, notify the sender, notify us immediately, strictly prohibited, is prohibited,
    unauthorized, unauthorised, dissemination, disclosure, this e-mail and any, this email and any,
    this message and any, this communication, any attachments, any files transmitted, no liability, any liability,
    not liable, no responsibility, without warranty, no warranty, any warranty, express or implied, disclaimer,
    legal notice, views or opinions, views expressed, opinions expressed, those of the author, registered in england,
    registered office, company number, company no, registered number, vat no, regulated by, all rights reserved,
    privacy policy, privacy notice, does not constitute, nothing in this, terms and conditions apply,
    subject to our terms, subject to our standard, delete it, delete this, free of viruses, for viruses, may contain,
    warranties, warranty is given, warranty is made, warranty of any kind, of this email, of this e-mail, of this message,
    in this email, in this e-mail, in this message, legally binding, binding offer, accepts no, assumes no, makes no
  legal_openers: >-
    this email, this e-mail, this message, this communication, this transmission, the information in this,
    the information contained, the information transmitted, the content of this, the contents of this, disclaimer,
    confidential, confidentiality, privileged, legal notice, legal disclaimer, important notice, notice:, legal:,
    if you are not, if you have received, if you received, any views, the views, any opinions, nothing in this
  message_fields: >-
    message, your message, message body, description, details, question, your question, comment, comments, enquiry,
    inquiry, request, issue, problem, body, how can we help, how can we help you
  other_fields: >-
    name, your name, full name, first name, last name, email, e-mail, your email, email address, e-mail address, phone,
    phone number, telephone, tel, mobile, fax, company, website, ip, ip address, user agent, page url, requester,
    reporter, assignee, assigned to, submitted by, submitted, created, priority, status, ticket, ticket id,
    ticket number, case number, channel
  headings: >-
    description, summary, describe the bug, describe the problem, bug description, what happened, steps to reproduce,
    to reproduce, how to reproduce, repro steps, expected, expected behavior, expected behaviour, expected result,
    expected results, actual, actual behavior, actual behaviour, actual result, actual results, current behavior,
    environment, screenshots, additional context, additional information, checklist
  automatic_subjects: >-
    automatic reply, auto reply, auto-reply, autoreply, auto response, auto-response, autoresponse, automated reply,
    automated response, automatic response, auto, out of office, out of the office, out-of-office, out of office reply,
    out of office autoreply, out of office auto-reply, ooo, vacation reply, away from my mail, read, not read
  bounce_subjects: >-
    undeliverable, undeliverable mail, undeliverable message, undelivered mail returned to sender,
    delivery status notification, mail delivery failed, mail delivery failure, returned mail, failure notice,
    delivery has failed, mail system error, delayed mail
  automatic: >-
    i am out of the office, i'm out of the office, i am currently out of, i'm currently out of, i will be out of the office,
    i'll be out of the office, i am out of office, i am away from the office, i am currently away, i'm currently away,
    i am on annual leave, i am currently on annual leave, i am currently on leave, i am currently on vacation,
    i am currently on holiday, i am on parental leave, i am on maternity leave, i am no longer with, our office is closed,
    limited access to email, limited access to e-mail, limited access to my, no access to email, no access to my email,
    limited email access, upon my return, on my return, when i return, when i am back, when i'm back,
    for urgent, if your matter is urgent, if it is urgent, for immediate assistance, if you need immediate,
    in my absence, during my absence, will not be forwarded, thank you for your email, thank you for your e-mail,
    thank you for your message, thanks for your email, thanks for your message, thank you for contacting,
    this is an automatic, this is an automated, this is an auto-reply, please do not reply to this,
    we have received your message, we have received your email, we have received your request,
    will get back to you, will respond to your, will reply to your, mailbox is not monitored,
    no longer monitored, this mailbox is, and will return on, and will be back on, your request has been received,
    is being reviewed by our
  bounce: >-
    this is the mail system at, message could not be delivered, message couldn't be delivered,
    message wasn't delivered, message was not delivered, delivery has failed to these recipients,
    to one or more recipients, to one or more of its recipients, delivery to the following recipient,
    address not found, address couldn't be found, unable to receive mail, recipient address rejected, user unknown,
    mailbox unavailable, mailbox is full, mailbox not found, permanent error, failed permanently, permanent fatal errors,
    created automatically by mail delivery, mailer-daemon, mail delivery subsystem, diagnostic-code, final-recipient,
    diagnostic information for administrators, remote server returned, 550 5., 552 5., 554 5., 550-5.
  pointers: >-
    news, update, updates, progress, status, follow, following, followup, follow-up, chasing, chase, checking, bump,
    bumping, ping, nudge, reminder, heard, hear, waiting, reply, replied, response, respond, answer, yet, still, eta,
    anyone, anybody, luck, word, below, above, attached, attachment, fyi, forwarding, forwarded, forward, thread,
    previous, earlier, again, circling, touching, look, looked, looking, handle, advise, subject, movement
  fillers: >-
    a, an, the, this, that, these, those, it, it's, its, i, i'm, i've, i'd, me, my, we, we're, we've, us, our, you, your,
    you've, yours, they, them, there, there's, here, one, is, are, am, was, were, be, been, being, have, has, had, having,
    haven't, hasn't, do, does, did, don't, doesn't, didn't, isn't, can, can't, could, would, will, should, may, not, no,
    nothing, any, anything, some, someone, somebody, something, all, and, or, but, so, if, whether, as, at, to, of, on,
    in, into, for, from, with, about, regarding, re, by, per, up, out, back, over, since, now, just, also, too, very,
    really, only, what, what's, when, where, how, please, pls, kindly, thanks, thank, hi, hello, hey, dear, team, guys,
    folks, sorry, yes, ok, okay, sure, get, got, getting, give, let, know, see, take, care, check, go, going, ahead, come,
    came, sent, send, wrote, said, says, want, wanted, need, needs, needed, like, wondering, wonder, hoping, hope,
    expect, appreciate, appreciated, chance, moment, possible, able, soon, asap, urgent, urgently, important, quick,
    gentle, friendly, further, latest, last, first, second, third, two, three, few, couple, while, ago, already, today,
    yesterday, day, days, week, weeks, base, top, inbox, happening, stand, things, help, support, assistance, question,
    questions, query, enquiry, inquiry, request, issue, problem, matter, case, ticket, message, mail, email, e-mail,
    details, information, info, same, work, works, working, broken, fixed, resolved, solved, sort, sorted, deal,
    customer, client, general, new, contact, form, submission, website, via, received, untitled, none
portuguese:
  from: de
  to: para, cco, responder a
  date: data, enviado, enviada, enviado em, enviada em, enviadas
  subject: assunto
  wrote: escreveu
  reply: res
  forward: enc, reenc
  forwarded: mensagem encaminhada, mensagem reencaminhada, início da mensagem encaminhada, início da mensagem reencaminhada
  original: mensagem original, digite sua resposta acima desta linha, não escreva abaixo desta linha
  greetings: olá, oi, bom dia, boa tarde, boa noite, prezado, prezada, prezados, caro, cara, caros, exmo, exmos
  courtesies: espero que esteja, espero que estejam, fico no aguardo, desde já agradeço, agradeço desde já
  sign_offs: >-
    obrigado, obrigada, muito obrigado, muito obrigada, grato, grata, atenciosamente, att, cumprimentos,
    melhores cumprimentos, com os melhores cumprimentos, abraço, abraços, um abraço, cordialmente
  notices: enviado do meu, enviado a partir do meu, enviado de meu, obter o outlook para, antes de imprimir
  legal: >-
    confidencial, confidenciais, confidencialidade, destinatário, destinatários, por engano, remetente, proibida,
    privilegiada, aviso legal, seus anexos, não se responsabiliza
  legal_openers: esta mensagem, este e-mail, aviso legal, aviso de confidencialidade
  message_fields: mensagem, descrição, dúvida
  other_fields: nome, telefone, telemóvel, celular, empresa
  automatic_subjects: resposta automática, fora do escritório, ausência temporária
  bounce_subjects: não entregue, não é possível entregar
  automatic: >-
    estou fora do escritório, estarei fora do escritório, estou ausente, estarei ausente, estou de férias,
    estarei de férias, acesso limitado, assuntos urgentes, em caso de urgência, esta é uma mensagem automática
  pointers: >-
    novidade, novidades, notícia, notícias, atualização, retorno, resposta, posição, previsão, ainda, aguardo,
    aguardando, abaixo, anexo, segue, encaminho
  fillers: >-
    o, os, um, uma, alguma, algum, isso, isto, este, esta, esse, essa, eu, meu, minha, você, vocês, há, tem, têm, está,
    estou, é, já, não, sim, sem, de, da, em, na, com, sobre, para, por, favor, e, que, pode, podem, ver, saber, tive,
    recebi, gostaria, olá, obrigado, obrigada, ajuda, dúvida, pergunta, pedido, assunto, caso, urgente, mensagem
spanish:
  date: fecha, enviado el, enviados
  subject: asunto
  wrote: escribió
  forward: rv
  forwarded: mensaje reenviado, inicio del mensaje reenviado
  original: mensaje original, escriba su respuesta por encima de esta línea
  greetings: hola, buenos días, buenas tardes, buenas noches, buenas, estimado, estimada, estimados
  courtesies: espero que esté, espero que estén, gracias de antemano, quedo a la espera, quedo atento, quedo atenta
  sign_offs: gracias, muchas gracias, saludos, un saludo, saludos cordiales, un cordial saludo, atentamente, un abrazo
  notices: enviado desde mi, enviado desde outlook, obtener outlook para
  legal: confidencialidad, por error, remitente, prohibida, sus adjuntos, archivos adjuntos, protección de datos
  legal_openers: este mensaje, este correo
  message_fields: mensaje, descripción, consulta
  other_fields: nombre, teléfono, correo, correo electrónico
  automatic_subjects: respuesta automática, fuera de la oficina
  bounce_subjects: no se puede entregar
  automatic: estoy fuera de la oficina, estaré fuera de la oficina, estaré ausente, acceso limitado, asuntos urgentes, a mi regreso
  pointers: novedad, novedades, actualización, respuesta, todavía, aún, sigo, esperando, abajo, adjunto, reenvío
  fillers: >-
    el, la, los, las, un, una, alguna, algún, esto, eso, mi, hay, tienen, es, ya, sin, en, con, al, del, respecto, y,
    hola, gracias, ayuda, consulta, pregunta, tema, mensaje
french:
  to: à, pour, cci, répondre à, copie à
  date: envoyé, envoyé le
  subject: objet, sujet
  wrote: a écrit
  reply: ré, rép
  forward: tr
  forwarded: message transféré, début du message réexpédié, début du message transféré
  original: message d'origine, message original, veuillez saisir votre réponse au-dessus de cette ligne
  greetings: bonjour, bonsoir, salut, madame, monsieur, cher, chère
  courtesies: j'espère que vous, merci d'avance, merci par avance, dans l'attente de, veuillez agréer, je vous prie d'agréer
  sign_offs: merci, merci beaucoup, cordialement, bien cordialement, bien à vous, salutations, meilleures salutations, bonne journée, cdlt
  notices: envoyé de mon, envoyé depuis, envoyé à partir de, télécharger outlook pour, obtenir outlook pour
  legal: confidentiel, confidentiels, confidentielles, destinataire, destinataires, par erreur, expéditeur, interdite, pièces jointes
  legal_openers: ce message, ce courriel
  other_fields: nom, prénom, téléphone, courriel, société
  automatic_subjects: réponse automatique, absence du bureau, message d'absence
  bounce_subjects: non remis, non distribuable
  automatic: >-
    je suis absent, je suis absente, je suis actuellement absent, je suis actuellement absente, je suis en congé,
    je suis en congés, dès mon retour, à mon retour, en cas d'urgence, accès limité, ceci est un message automatique
  pointers: nouvelles, nouveau, relance, relancer, réponse, retour, toujours, ci-dessous, ci-joint, avancement
  fillers: >-
    le, les, une, des, du, ce, cette, ça, cela, je, j'ai, n'ai, ma, mon, vous, avez-vous, a-t-il, est, pas, sur, sujet,
    concernant, permets, voir, s'il, plaît, svp, bonjour, merci, aide, demande
german:
  from: von
  to: an, kopie, antwort an, wichtigkeit, kopie (cc)
  date: datum, gesendet
  subject: betreff
  wrote: schrieb, geschrieben
  reply: aw
  forward: wg
  forwarded: weitergeleitete nachricht, anfang der weitergeleiteten nachricht
  original: ursprüngliche nachricht, original-nachricht, originalnachricht, bitte geben sie ihre antwort über dieser zeile ein
  greetings: hallo, guten tag, guten morgen, guten abend, sehr geehrte, sehr geehrter, sehr geehrtes, liebe, lieber, liebes, moin
  courtesies: vielen dank im voraus, danke im voraus, vielen dank für ihre, ich freue mich auf
  sign_offs: >-
    danke, vielen dank, gruß, grüße, viele grüße, liebe grüße, beste grüße, freundliche grüße, mit freundlichen grüßen,
    mit freundlichem gruß, mit besten grüßen, danke und gruß, mfg, lg, vg
  notices: von meinem iphone gesendet, von meinem ipad gesendet, gesendet von, gesendet mit, outlook für
  legal: >-
    vertraulich, vertrauliche, adressat, irrtümlich, absender, nicht gestattet, unbefugte, rechtlich geschützte,
    amtsgericht, geschäftsführer, sitz der gesellschaft, handelsregister, registergericht
  legal_openers: diese e-mail, diese nachricht
  message_fields: nachricht, ihre nachricht, beschreibung, anliegen
  other_fields: vorname, nachname, telefon, firma
  automatic_subjects: automatische antwort, abwesenheitsnotiz, abwesend, abwesenheit, gelesen
  bounce_subjects: unzustellbar
  automatic: >-
    nicht im büro, außer haus, in dringenden fällen, nach meiner rückkehr, nicht weitergeleitet,
    vielen dank für ihre nachricht, vielen dank für ihre e-mail, dies ist eine automatische
  pointers: neuigkeiten, neues, rückmeldung, antwort, noch, nachfragen, nachfrage, warte, unten, anbei, anhang, erinnerung
  fillers: >-
    der, die, das, dem, den, ein, eine, keine, ich, sie, ihr, gibt, gibt's, ist, habe, haben, schon, immer, etwas, wie,
    dazu, hierzu, zu, zum, zur, auf, mal, wollte, bitte, siehe, hallo, danke, frage, anfrage, hilfe, nachricht, erhalten
italian:
  from: da
  to: a
  date: inviato
  subject: oggetto, ogg
  wrote: ha scritto
  reply: r, rif
  forward: i
  forwarded: messaggio inoltrato, inizio messaggio inoltrato
  original: messaggio originale
  greetings: ciao, salve, buongiorno, buonasera, gentile, gentili
  sign_offs: grazie, grazie mille, saluti, cordiali saluti, distinti saluti, un saluto
  notices: inviato da, ottieni outlook per
  legal: riservate, riservato, confidenziali, per errore, mittente, vietata, suoi allegati
  message_fields: messaggio
  automatic_subjects: risposta automatica, fuori sede, fuori ufficio
  bounce_subjects: non recapitabile
  automatic: sono fuori ufficio, sarò assente, sono assente, al mio rientro, per urgenze, accesso limitato
  pointers: novità, notizie, aggiornamento, aggiornamenti, risposta, ancora, sollecito, sotto, allegato
  fillers: il, ci, sono, qualche, questo, su, merito, nessuna, favore, ciao, grazie, domanda, richiesta, aiuto
dutch:
  from: van
  to: aan, antwoord aan
  date: verzonden
  subject: onderwerp
  wrote: schreef, geschreven
  reply: antw
  forward: doorst
  forwarded: doorgestuurd bericht, begin doorgestuurd bericht
  original: oorspronkelijk bericht
  greetings: beste, geachte, hoi, goedemorgen, goedemiddag
  sign_offs: groet, groeten, groetjes, met vriendelijke groet, met vriendelijke groeten, vriendelijke groeten, mvg, bedankt, alvast bedankt
  notices: verstuurd vanaf mijn, verzonden vanaf, verzonden vanuit
  legal: vertrouwelijk, vertrouwelijke, geadresseerde, abusievelijk, afzender, niet toegestaan
  message_fields: bericht
  automatic_subjects: automatisch antwoord, afwezig
  bounce_subjects: onbestelbaar
  pointers: nieuws, reactie, antwoord, nog, hieronder, bijlage
  fillers: het, een, er, geen, ik, heb, hierover, dit, zie, vraag
nordic:
  from: från, fra, lähettäjä
  to: till, til, kopia, kopi, vastaanottaja
  date: skickat, sendt, dato, lähetetty
  subject: ämne, emne, aihe
  wrote: skrev, kirjoitti
  reply: sv, vs
  forward: vb, vl
  greetings: hej, hei
  sign_offs: med vänliga hälsningar, med vänlig hälsning, vänliga hälsningar, med venlig hilsen, med vennlig hilsen, mvh, ystävällisin terveisin
  notices: skickat från min, sendt fra min
  automatic_subjects: autosvar, automatiskt svar, automatisk svar, automaattinen vastaus
polish and czech:
  from: od
  to: do, dw, komu
  date: wysłano, wysłane, odesláno
  subject: temat, předmět
  wrote: napisał, napisała, pisze, napsal, napsala
  reply: odp
  forward: pd
  greetings: dzień dobry, witam, dobrý den
  sign_offs: pozdrawiam, z poważaniem, s pozdravem
  notices: wysłane z, odesláno z
  automatic_subjects: odpowiedź automatyczna, automatická odpověď
turkish:
  from: kimden, gönderen
  to: kime, bilgi
  date: tarih, gönderildi
  subject: konu
  wrote: yazdı
  reply: ynt
  forward: ilt
  greetings: merhaba
  sign_offs: teşekkürler, saygılarımla, iyi çalışmalar
  automatic_subjects: otomatik yanıt
russian:
  from: от, от кого
  to: кому, копия
  date: дата, отправлено
  subject: тема
  wrote: написал, написала, пишет
  reply: отв
  forwarded: пересылаемое сообщение, начало переадресованного сообщения
  original: исходное сообщение
  greetings: здравствуйте, добрый день, привет
  sign_offs: с уважением, спасибо
  notices: отправлено с, отправлено из
  automatic_subjects: автоматический ответ, автоответ
  bounce_subjects: не удается доставить
  pointers: новости, ответ, ответа
  fillers: есть, ли, какие-нибудь, какие-то, нет, по, этому, вопрос, вопросу
persian and arabic:
  from: از, فرستنده, من
  to: به, گیرنده, إلى
  date: تاریخ, ارسال شده, التاريخ, تم الإرسال
  subject: موضوع, الموضوع
  wrote: نوشت, نوشته است, كتب
  reply: پاسخ, رد
  forwarded: پیام بازارسال‌شده, پیام هدایت شده
  original: پیام اصلی
  greetings: سلام, با سلام, درود, وقت بخیر, مرحبا, السلام عليكم
  sign_offs: ممنون, با تشکر, با سپاس, با احترام, ارادتمند, متشکرم, شكرا, مع التحية
  notices: ارسال شده از
  legal: محرمانه, به اشتباه, فرستنده
  automatic_subjects: پاسخ خودکار, رد تلقائي
  pointers: خبری, خبر, پیگیری, هنوز, نتیجه, جواب, پاسخی, منتظر
  fillers: نشد, شد, چه, چی, آیا, هست, هستم, نیست, لطفا, کنید, این, سلام, سوال
chinese, japanese and korean:
  from: 发件人, 寄件者, 差出人, 보낸 사람, 보낸사람
  to: 收件人, 收件者, 抄送, 宛先, 받는 사람, 받는사람, 참조
  date: 发送时间, 日期, 时间, 寄件日期, 送信日時, 日付, 보낸 날짜, 날짜
  subject: 主题, 主旨, 件名, 제목
  wrote: 写道, 寫道, 書きました, のメール, 작성
  reply: 回复, 答复, 回覆, 返信, 회신
  forward: 转发, 轉寄, 転送, 전달
  forwarded: 转发的邮件, 転送されたメッセージ, 전달된 메시지
  original: 原始邮件, 元のメッセージ, 원본 메시지
  greetings: 你好, 您好, こんにちは, 안녕하세요
  sign_offs: 谢谢, 此致, 祝好, よろしくお願いします, よろしくお願いいたします, 감사합니다
  notices: 发自我的iphone, iphoneから送信, 나의 iphone에서 보냄
  automatic_subjects: 自动回复, 自动答复, 自動回覆, 自動応答, 自動返信, 자동 회신
  bounce_subjects: 未送达, 配信不能
