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

# A leg names another leg of its call in the column on the left, by the id in the column on the right.
leg_links:
  bleg_uuid: uuid
  parent_call_sid: sid
  initial_contact_id: contact_id

# These files have no header. A row is of the first format in which every cell fits its column's pattern.
headerless:
  formats:
    # Asterisk's Master.csv, whose last columns depend on loguniqueid, loguserfield and newcdrcolumns.
    - - &asterisk >-
        accountcode src dst dcontext clid channel dstchannel lastapp lastdata start answer end duration billsec
        disposition amaflags
      - uniqueid userfield peeraccount linkedid sequence
    - [*asterisk, userfield peeraccount linkedid sequence]
    - [*asterisk, peeraccount linkedid sequence]
    - [*asterisk, uniqueid]
    - [*asterisk]
    # FreeSWITCH's Master.csv, by its default template.
    - - caller_id_name caller_id_number destination_number context start_stamp answer_stamp end_stamp duration billsec
      - hangup_cause uuid bleg_uuid accountcode
    # Asterisk's queue_log.
    - [time callid queuename agent event]
  cells:
    duration: &count '\d+([.,]0+)?'
    billsec: *count
    sequence: *count
    disposition: &cause '[a-z_ ]+'
    hangup_cause: *cause
    event: '[a-z]{4,}'
    uuid: '[\w-]{32,}'
    uniqueid: '([\w.-]+-)?\d{9,10}[.,]\d+|[\w-]{32,}'
    linkedid: '.*\d{9}.*|[\w-]{32,}'
    time: '\d{10}([.,]\d+)?|\d{4}-\d\d-\d\d.*'
    callid: '.*\d{9}.*|none|manager|realtime|cli'
