# Model-written turns that say nothing about a scene, from which support chats are assembled. `#` stands for a digit.
# `greetings` come before any topic. The others can come at any point, and belong to the topic that is under way.
greetings: [
  hi, Hi!, hello, Hello there, hey, "Hey, good morning", good afternoon, Good evening., hiya, "hi, anyone there?",
  "Hello, how are you today?", "hi, I need some help", "Hello, can you help me?", I have a question, "hey, quick question",
  "Hi, is this customer service?", "Good morning, hope you are well", "hello? is somebody online", "Hi, my name is Priya",
  "hi there, this is Tom Okafor", "Hello, I was hoping you could help me with something", greetings, "morning!",
  "hai", "helo", "Hi, I have a problem", "hello sir", "Hi team", "Am I talking to a real person?", "hey how's it going",
  "Hi, I'm having an issue and I hope you can sort it out", "good day to you", "yo", "Hello, I am a customer of yours",
  "hii good morning", "Hi. Do you have a minute?", "help please", "Hey there! How are you doing?"]
identifiers: [
  "########", "##########", "######", "####", "#### #### #### ####", "###-###-####", "(###) ###-####", "AB######",
  "X#K#P##Q", "#####", "it's ########", "my account number is #########", "Account ID: KD##TR###", "Order ID: ##########",
  "order number ######", "sure, ##########", "the last four digits are ####", "ref ##-#####", "ssn ####", "acc no ########",
  "Username: mlopez###", "jchen##@example.com", "my email is sam.reid#@example.org", "it is dana###@example.net",
  Maria Lopez, John Whitfield, "My name is Aisha Rahman", "this is Wei Zhang", "Daniel Novak, ID ########", "sanjay",
  "Chloe Martin", "peter", "#### Maple Ave, Springfield, IL #####", "## High Street, Leeds", "zip code is #####",
  "##/##/19##", "$###", "##.##", "about ### dollars", "#", "##", "my phone is ### ### ####", "booking code QT#L#M",
  "yes it's under Helen Brooks", "policy ########", "I think it's ######, let me check", "Name: Omar Haddad"]
answers: [
  "yes", Yes please, yeah, "yep, that's right", "no", "No, not yet", nope, ok, Okay., "ok sure", sure, "Sure, go ahead",
  correct, "That's the one", "the first one", "the second option please", both, neither, "I don't know", "not sure",
  "I don't have it with me", "I can't remember", yesterday, last week, "about three days ago", "this morning",
  "next Friday", "tomorrow if possible", "two of them", "just one", "the blue one", "the cheaper one", gold, "standard is fine",
  "I'm a silver member", "by card", "either is fine", "whatever is quickest", "yes I did", "no I haven't", "I already tried that",
  "that didn't work", "still the same", "it works now", "done", "ok I did that", "I see", "makes sense", "fine", "alright then",
  "please do", "yes, go ahead with that", "no, leave it as it is", "I guess so", "that would be great", "sounds good to me",
  "in Denver", "at home", "on my phone", "the same as before", "Yes, I have", "No, it was not me", "I think so, yes"]
remarks: [
  "how long will that take?", "why?", "why is that?", "what do you mean?", "is there a fee for that?", "are you sure?",
  "where do I find that?", "can you do it for me?", "what should I do next?", "and then what?", "is that all you need?",
  "can you check again please", "is there any other way?", "when will I hear back?", "will I get a confirmation?",
  "could you explain that again", "what are my options?", "can it be done today?", "do I need to do anything else?",
  "I have been waiting for over a week and nobody has got back to me", "This is the second time that it has happened",
  "I spoke to one of your colleagues before and they said it would be sorted out", "it's quite urgent, to be honest",
  "I just noticed it this morning when I was looking at it", "I really need this fixed before the weekend",
  "My husband set it up so I'm not sure about the details", "I tried twice and got the same thing both times",
  "It was supposed to be a present for my daughter", "I've been a customer for years and never had this problem",
  "That is not what I was told", "that's really disappointing", "This is ridiculous", "I changed my mind about it",
  "I didn't get any message about it", "I would rather not wait that long", "Sorry, I typed that wrong",
  "it just says something went wrong", "I was hoping it would be quicker than that", "I only want to understand why"]
small_talk: [
  thanks, Thank you!, "thanks a lot", "thank you so much for your help", "great, thanks", perfect, awesome, cool, "oh nice",
  "one moment", "hold on, let me look", "give me a sec", "sorry for the wait", "are you still there?", "hello?", "no problem",
  "no worries, take your time", "I'm fine, thanks for asking", "how is your day going?", "haha", "lol ok", "hmm", "oh no",
  "you've been very helpful", "I appreciate it", "that's all", "No, that's everything", "nothing else, thanks", "bye",
  "goodbye", "have a nice day", "you too!", "take care", "cheers", "ok thank you bye", "sorry, long day", "wow that was fast",
  "it's freezing here today", "I'm not very good with computers", "ok I'll wait", "you're welcome", "thx", "👍"]
# What may stand before a request that changes the topic.
transitions: ["also, ", "one more thing, ", "Thanks. ", "ok and ", "Great. Another question: ", "actually ", "by the way ", "yes, "]
# What an agent says while it works on a request, and when it is done.
questions: [
  "Can I have your account number?", "May I have your full name, please?", "Sure, I can help with that. What is your ID?",
  "Could you tell me a little more?", "When did this happen?", "Shall I go ahead?", "Which one do you mean?",
  "One moment while I look that up.", "Thanks. Please confirm your email address.", "I am sorry to hear that.",
  "Is that correct?", "Please give me the reference number.", "Let me check that for you.", "Have you tried again since?"]
conclusions: [
  "That is done. Is there anything else I can help with?", "All set!", "Anything else today?", "You're welcome.",
  "I have passed that on. Can I help with something else?", "It should be sorted out within two days.", "Glad I could help."]
welcomes: ["Hello! How can I help you?", "Hi, thanks for contacting us. What can I do for you?", "Good day. How may I help?"]
# Follow-ups in the splitter's other languages. They teach the word weights only.
other_languages: [
  sim, "sim, por favor", não, "não, obrigado", obrigado, "muito obrigada", "está bem", "pode ser", "isso mesmo", certo, claro,
  perfeito, "ótimo, obrigado", "não sei", "acho que sim", "só isso", "um momento", "já tentei isso", "não funcionou", olá,
  "bom dia", "boa tarde", "oi, tudo bem?", tchau, "o primeiro", "sim, para duas pessoas", "e depois?", "porquê?", entendi,
  "o meu nome é Rita", "o número é ######", "tá bom", "beleza, valeu", "sim, está certo", "não, é só isso", "ok, entendi",
  بله, "بله لطفا", نه, "نه ممنون", ممنون, "خیلی ممنون", مرسی, باشه, "بله درسته", آره, "آره همونه", سلام, "سلام وقت بخیر", خداحافظ,
  "نمی دانم", "یک لحظه", "باشه مرسی", "نه همین", "اولی", "چرا؟", "متوجه شدم", "درسته", "عالیه ممنون", "شماره اش ######"]
