# How each language declines an action. The lists are model-written, and all languages apply to every message.
# Patterns are Python regular expressions, matched in lower case and without accents, and with "do not" spelt "don't".
# Line breaks in them are ignored.
#
# cues      words of which a refusal has at least one; other messages are not looked at
# stops     words that make an example negative, as in "stop sending me mail"
# breaks    words that start a new clause
# refuses   a clause that declines or forbids; replacing `match` with `becomes`, or nothing, leaves a plain request.
#           With `forbids`, nothing else in a short message can outweigh it
# retracts  a whole clause, or up to three in a row, that takes back what was asked before it
# regrets   a past wish and the clause after it that gives it up, joined by a space
#
# A complaint ("I can't log in", "it hasn't arrived", "I don't recognise it") declines nothing, and matches no pattern.
english:
  cues: >-
    not don't dont don donot n't didn't didnt won't wont wouldn't isn't aren't shouldn't shouldnt mustn't needn't never
    no nobody neither nevermind nvm instead rather without anything unnecessary against forget ignore disregard scratch
    hold mind minds withdraw withdrawing back refrain avoid forbid refuse undo revoke stop skip request
    thought thoughts
  stops: not don't dont no never stop quit
  breaks: |
    (?<!anything )but|just|only|instead(?= of)|rather than|because|so|actually|without(?= \w+ing)
    |(?:and|please)(?= (?:do not|don'?t))
  # Each rewording changes as few words as it can, because the two forms are compared to see what the negation adds.
  refuses:
    # An order: "don't cancel it" after any word but a subject. "Don't know why" has only lost its subject.
    - match: |
        (?:^(?:please )?never|\b(?:please|pls|thanks|guys|that you) don'?t|(?<![^s]s )(?<!\bi )(?<!\bwe )(?<!you )
        (?<!they )(?<!why )(?<!who )(?<!that )(?<!which )(?<!still )(?<!also )(?<!ly )(?<!\bi just )\bdon'?t)
        [ ](?!(?:know|have|think|understand|remember|recall|see|recogni[sz]e|forget|like|get|got|believe|mind|hesitate
        |seem|let|had|been|heard|work|match|show|appear|i|we|they|\w+[^e]ed)\b)(?:ever |bother |worry about )?
      forbids: true
    - match: |
        \b(?:you (?:(?:should|must|need|may|shall)(?: not|n'?t| never)|don'?t have to|are(?: not|n't) (?:allowed )?to)
        |(?:nobody|no one) (?:should|must|may|is to)|(?:i|we) forbid you to)(?! have\b)
      becomes: please
      forbids: true
    - match: \b(?:can|could|would|will) you (?:please )?not\b
      becomes: can you
      forbids: true
    - match: |
        (?<!\bi )(?<!\bwe )\b(should|must|shall|is|are)(?: not|n'?t| never)(?= (?:to )?be \w+ed\b)
      becomes: \1
      forbids: true
    - match: \b(let'?s|let us|better|best|please|(?<!why do )(?<!did )(?<!have )(?<!are )(?<!do )you) not\b(?! to\b)
      becomes: \1
    # A wish or an intention
    - match: |
        \b(?:don'?t|no longer) (?:really |actually |even |think (?:i|we) )?
        (?=(?:want|need|wish|intend|plan|wanna|interested in|authori[sz]e you|(?:consent|agree) to|allow you|permit you)\b)
    - match: |
        \b(?:did not|didn'?t|never) (?=want(?:ed)? |(?:ask|mean|say|said|request)(?:ed|t)?(?: you| it)? (?:to|for)\b)
    - match: \bnot (?=(?:looking|trying|asking|planning) (?:you )?(?:to|for)\b|interested in\b)
    - match: |
        \b(?:i'?m|i am|we're|we are) (?:against |not (?:going to |(?=\w+ing\b)
        (?!getting|seeing|receiving|having|being|finding|\w+i[sz]ing)))
    - match: |
        \b(i|we)(?:(?: will|'ll| shall) not| won'?t| refuse to)(?! (?:be \w+ed|(?:be )?(?:able|have|get|know|receive))\b)
      becomes: \1 will
    - match: \bhave no (?=(?:intention|wish|desire|plans?) (?:of|to)\b)
      becomes: 'have '
    - match: |
        (?:\bwould|'d) (?:rather|prefer)(?: you)? (?:not|didn'?t|did not)(?: to)?
        |\bwould(?: not|n'?t) (?:like|want) to\b
      becomes: ' would like to'
    - match: |
        \b((?:sure|decided|ask(?:ed|ing)?|told|tell|want|like|need|prefer|important|careful|try)(?: that)?(?: you)?)
        [ ](?:not( to)|(to) not|(?<=you )don'?t)\b
      becomes: \1 \2\3
    # An action that is called needless, or set aside
    - match: \b(?:there's |there is )?no (?:need|reason) (?:to|for)\b|\bunder no circumstances?\b
    - match: |
        [ ](?:is(?: not|n'?t) (?:necessary|needed|required|wanted|an option|what (?:i|we) want)|is unnecessary)$
    - match: ^(?:instead of(?= \w+ing\b)|rather than|without(?= \w+ing )|not to)\b
    - match: ^(?:please )?(?:avoid(?= \w+ing\b)|skip(?= the \w+ \w+)|neither(?=.* nor )|anything (?:but|except))
    # "Undo the cancellation" and "ignore my refund request", but not "stop the music"
    - match: |
        \b(?:stop|undo|revoke|withdraw(?:ing)?|ignore|take back|cancel(?= \w+ request to)) (?:the|my|our|that)
        [ ](?:(?:earlier|previous|last) )?(?:(?=\w+ation\b|\w+ request\b)|(?:e-?mail|message|request) (?:about|to|for)\b)
      becomes: 'i want '
    - match: |
        ^(?:please )?(?:never ?mind|nvm|forget(?: about)?|disregard|hold off(?: on)?|refrain from) (?!(?:it|that|this)$)
    - match: \b(?:changed my mind about|decided against)\b
      becomes: want
    - match: |
        ^no (\w+(?: \w+)?) (?:is )?(?:needed|necessary|required|please|thanks)$
      becomes: i need \1
  retracts: |
    (?:(?:actually|wait|no|oh|oops|sorry|but|please|ok|hmm|just|on second thoughts?) )*
    (?:never ?mind(?: that| it)?|nvm|(?:scratch|forget|ignore|disregard) (?:about )?(?:it|that|this)
    |don'?t(?: bother| do (?:it|that))?|i take (?:it|that) back|(?:actually|wait) no|no wait
    |(?<=\w )(?:leave|keep) it(?: as it is)?)
    (?: please| then| thanks)?
  regrets: |
    .*\b(?:(?:was|were) (?:going|about|planning) to|wanted to|asked (?:you )?to|was thinking (?:of|about))\b.*
    [ ](?:changed (?:my|our) minds?|decided (?:not to|against it)|not any ?more)
portuguese:
  cues: nao nunca vez inves esquece esqueca deixa desisti mudei
  stops: nao nunca pare parar
  breaks: mas|só|apenas|porque|em vez de|ao invés de
  refuses:
    - match: \b(?:ja )?nao (?=(?:quero|queria|queremos|pretendo|desejo|preciso|precisa|e preciso|e necessario)\b)
    # An imperative mostly ends in -e or -em. So do the listed verbs, which report a fault.
    - match: |
        ^(?:por favor )?(?:nao|nunca) (?:me |o |a )?(?=(?:\w+(?:em?|es)|facam?|abra|emita|exclua|remova|devolva)\b)
        (?!(?:me|se|consegue|esquece|aparece|tem|pode|sabe|existe|recebe|abre|houve|tive|esteve|responde)\b)
      forbids: true
    - match: ^(?:em vez de|ao inves de)\b|\bdesisti de\b
  regrets: .*\b(?:ia|queria) \w+r\b.* (?:mudei de ideia|desisti)
  retracts: |
    (?:(?:afinal|alias|nao|espera) )*(?:esque(?:ce|ca)(?: isso)?|deixa (?:pra la|para la|estar))
persian:
  cues: نکن نکنید نکنین نمیخوام نمیخواهم نیست نشود نفرست نفرستید نده ندهید ندید بیخیال ولش منصرف
  stops: نکن نکنید نمیخوام نمیخواهم نفرست نفرستید
  breaks: اما|ولی|فقط
  refuses:
    - match: \bن(?=(?:کن|کنید|کنین|میخوام|میخواهم|شود)\b)
    - match: \bن(?=(?:فرست|فرستید|ده|دهید|دید)$)
      becomes: ب
    - match: \b(?:لازم|نیازی) نیست\b
  retracts: (?:نه )?(?:بیخیال|ولش کن|منصرف شدم)
