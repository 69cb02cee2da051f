# The words after which a full stop needs care, for phrasing.py. Each list is separated by spaces.

# These lead into something, so they never end a sentence, in any language.
leading: Mr Mrs Ms Mx Dr Prof Rev Hon Gen Sen Gov Capt Lt Sgt Mt Ft e.g E.g i.e I.e vs cf approx

# So do these, in the languages of each key. Outside English, so does a word that is one small letter or has no
# vowel, which need not be listed.
leading_by_language:
  ar fa ur: د أ م ص ب
  bg ru uk: ул вул ім пер просп пос обл тел проф акад напр бул пл св пр кв стр т.е т.к
  ca es eu pt: sr sra srta dra EE av avda dpto ej ex aprox núm tel lic ing eng exmo exma pág
  cs sk sl: ing mudr judr mgr doc ul nám tel např napr resp dipl
  da nb no sv: hr ca tel evt ang inkl f.eks bl.a t.ex kl
  de: hr fr st z.b d.h u.a ca evtl inkl sog nr tel dipl ing
  el: κ κα οδ αρ τηλ λεωφ π.χ δρ
  fi et: esim puh os ns
  fr: mm mme mlle pr av bd env tél st ste ex
  hi ne: डॉ डा प्रो श्री रु नं
  hu: kb pl ún id ifj özv tel
  id: jl bpk ir drs yth tel
  is: hr sr t.d þ.e u.þ.b
  it: sig sigg dott ing avv arch geom gent egr spett tel
  lv: piem tālr plkst
  nl: dhr mevr mw ir ing bijv ca tel o.a d.w.z t.a.v
  pl: ul al os inż godz tel woj m.in hab
  ro: dl dna str bd ing jud tel aprox
  sq sw cy: znj rr bw bi parch
  tr: sn doç av cad sok mah apt tel örn
  vi: tp ts bs ths gs
  ka ml te: ქ ഡോ ശ്രീ డా శ్రీ

# These have no vowel, and are still words.
hums: hm hmm mm mmm mhm pst хм

# These abbreviations may come last, so only a capital after them starts a sentence.
trailing: >-
  etc inc ltd co corp jr sr st ave rd blvd apt dept ext tel ref vol fig min hr hrs oz lb lbs ft ste rm acct mar wed sat
  sun jan feb apr jun jul aug sep sept oct nov dec mon tue tues thu thur thurs fri usw atd stb itd itp jne mm др тд

# After one of these, a lone capital is a label ("gate B.") and not someone's initial.
labelled: plan option gate terminal row seat zone lot building block type size part vitamin letter

# These languages write an ordinal with a full stop, as in "am 4. Mai".
dotted_ordinals: cs da de et fi hr hu is lv nb nn no pl sk sl sr tr
