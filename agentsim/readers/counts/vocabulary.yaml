# The words that phone systems use in their exports, as `plain_name` writes them.

# Each entry lists regular expressions with spaces between them, and fits a name that has any of them as a whole word.
patterns:
  # These sort the rows.
  medium: [media medium channel kanal canal]
  voice: ['voice (tele)?phone calls? telephony telefon\w* voz']
  not_voice: [&other_media '(e_?)?mails? (web)?chat(s|bot)? sms messag\w* tasks? whatsapp social fax video']
  direction: [^in$ inbound incoming ^outbound$ ^outgoing$] # a value that shows what its column is about
  # A phone switch originates the calls that go out. On Twilio's trunks, the public network does.
  outgoing: ['^out$ outbound outgoing (?<!trunking_)originating trunking_terminating ^internal(_calls?)?$']
  label: [queue skill id]

  # These find the column of times.
  hour: [&hours 'hours? hr stunde heure hora ora']
  day: [&days '(week)?day dow (wochen)?tag jour d[ií]a (call)?date datum fecha data']
  time:
    - *hours
    - *days
    - '(date)?time(stamp|slot)? (uhr)?zeit\w* interval\w* period\w* slot bucket start\w* from begin\w* created entry'
    - arrival
  duration: [avg average talk handle handling wait waiting hold ring wrap total acd aban]
  start: ['start\w* begin\w* initiation entry arrival']
  end: ['end(ed|e)? stop\w* disconnect\w* hang_?up']

# These are patterns too, for what a column or a row counts. A name measures the first of them that it fits.
measures:
  other:
    - 'out(bound|going)? agents? avg average max time duration rate percent pct id short in_\d+s? sla? within'
    - 'transfer\w* hold speed aht asa acw'
    - *other_media
  lost: ['aban\w* abn abnd missed lost dropped voicemails? (un|not?_)answer(ed)?']
  handled: ['answer(ed)? ans handled acd taken accepted connected']
  offered: ['offer(ed)? arrivals arrived incoming inbound received presented']
  queued: [queued entered]
  calls: ['^(total_|number_of_|num_|no_of_|n_)?(calls?|contacts|voice)(_count|_volume|_total)?$']
  some count: [calls count volume contacts anrufe anzahl appels llamadas chamadas chiamate]

# A table with one of these columns has a row for each call. The first id that it has tells its calls apart.
call_ids: [linkedid, uniqueid, call_id, callid, call_sid, sid, contact_id, conversation_id]
of_one_call: [billsec, disposition, duration, call_duration, direction, caller_id, ended_at, ended_reason]

# A total's label may have these words as well, and still be no queue's name.
of_a_total: for of the call queue team skill group row interval period day daily week weekly report

# Asterisk's Master.csv has no header, and these are its columns.
asterisk_header:
  [accountcode, src, dst, dcontext, clid, channel, dstchannel, lastapp, lastdata, start, answer, end, duration, billsec,
   disposition, amaflags]
