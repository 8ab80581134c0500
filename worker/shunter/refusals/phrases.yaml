# How each language declines an action. The lists are model-written, and all languages apply to every message.
# Patterns are Python regular expressions, matched in lower case and without accents. Line breaks in them are ignored.
#
# cues      words of which a refusal has at least one; other messages are not looked at
# stops     words that make an example negative, as in "stop sending me mail"
# breaks    words that start a new clause
# refuses   a clause that declines or forbids; replacing `match` with `becomes`, or nothing, leaves a plain request.
#           With `forbids`, nothing else in a short message can outweigh it
# retracts  a whole clause that takes back what was asked before it
#
# A complaint ("I can't log in", "it hasn't arrived", "I don't recognise it") declines nothing, and matches no pattern.
english:
  cues: >-
    not don't dont didn't didnt won't shouldn't shouldnt mustn't needn't never no nevermind nvm instead rather without
    forget ignore disregard scratch hold mind withdraw back refrain against
  stops: not don't dont no never stop quit
  breaks: |
    but|just|only|instead(?= of)|rather than|because|so|actually|without(?= \w+ing)|(?:and|please)(?= (?:do not|don'?t))
  refuses:
    # "don't cancel it", but not "don't know why", which has only lost its subject
    - match: |
        ^(?:(?:please|pls|plz|kindly|and|but|so|ok|okay|no|wait|actually|just|oh|hi|hey|whatever you do) )*
        (?:do not|don'?t|never) (?!(?:know|have|think|understand|remember|see|recogni[sz]e|forget|like|get|got
        |believe|mind|hesitate|seem|let|had|been|heard|\w+[^e]ed)\b)(?:ever |bother |worry about )?
      forbids: true
    - match: \b(?:do not|don'?t|no longer) (?:really |actually |even )?(?=(?:want|need|wish|intend|plan|wanna)\b)
    - match: |
        \b(?:did not|didn'?t|never) (?=(?:want|ask|mean|say|said|request)(?:ed|t)?(?: you| it)? (?:to|for)\b)
    - match: \bnot (?=(?:looking|trying|asking|planning) (?:you )?(?:to|for)\b|interested in\b)
    - match: \b(?:i'?m|i am|we're|we are) not (?:going to |(?!getting|seeing|receiving|having|being|finding|\w+i[sz]ing)(?=\w+ing ))
    - match: |
        (?:\bwould|'d) (?:rather|prefer)(?: you)? (?:not|didn'?t|did not)(?: to)?
      becomes: ' would like to'
    - match: \byou (?:should not|shouldn'?t|must not|mustn't|need not|needn't|(?:don'?t|do not) have to)(?! have\b)
      becomes: please
      forbids: true
    - match: \b(?:can|could|would|will) you (?:please )?not\b
      becomes: can you
      forbids: true
    - match: |
        \b(?:make sure|be sure|decided|asked you|told you)(?: that)?(?: you)? (?:not to|to not|don'?t|do not)\b
    - match: \b(?:there's |there is )?no (?:need|reason) (?:to|for)\b|\bunder no circumstances?\b
    - match: ^(?:instead of(?= \w+ing\b)|rather than|without(?= \w+ing )|not to)\b
    - match: |
        ^(?:please )?(?:never ?mind|nvm|forget(?: about)?|disregard|hold off(?: on)?|refrain from) (?!(?:it|that|this)$)
    - match: \b(?:changed my mind about|decided against|(?:ignore|withdraw|take back) my request (?:to|for))\b
      becomes: want
    - match: |
        ^no (\w+(?: \w+)?) (?:is )?(?:needed|necessary|required)$
      becomes: i need \1
  retracts: |
    (?:(?:actually|wait|no|oh|sorry|but|please|ok|hmm|just|on second thoughts?) )*
    (?:never ?mind(?: that| it)?|nvm|(?:scratch|forget|ignore|disregard) (?:about )?(?:it|that|this)
    |(?:do not|don'?t)(?: bother| do (?:it|that))?|i take (?:it|that) back|(?:actually|wait) no|no wait)
    (?: please| then| thanks)?
portuguese:
  cues: nao nunca vez inves esquece esqueca deixa desisti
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
