# The words that vendors use in transcripts. Each is as `plain_name` writes it, and the first of a list wins.

# These are the names of each side, and of what else may stand in a speaker's place.
speakers:
  caller: caller customer user client human patient guest visitor end_user
  agent: >-
    agent assistant bot ai model gpt chatbot voicebot operator rep representative advisor ivr ai_agent ai_assistant
    virtual_agent virtual_assistant automated_agent voice_agent support_agent human_agent live_agent custom_bot
    receptionist
  system: system developer
  tool: >-
    tool tool_call tool_calls tool_result tool_call_result tool_call_invocation function function_call
    function_call_output function_call_request function_call_response action agent_action observation
  nobody: node_transition dtmf agent_handoff agent_config_update

# A field with one side's words has that side's name, with one of these endings or with none.
side_endings: [_text, _message, _says, _utterance, _input, _response, _reply, ""]

fields:
  speaker: >-
    speaker role speaker_role participant_role participant participant_id speaker_label speaker_name speaker_id from
    who author sender channel channel_label media_channel
  maybe_speaker: type user source name # these name a speaker only where their value is one
  text: >-
    human_transcript human_transcription corrected_transcript corrected_text reference_text manual_transcript
    manual_transcription reference_transcript ground_truth_text ground_truth text content utterance message transcript
    transcription sentences words value parts punctuated_word word
  call: >-
    call_id conversation_id dialogue_id dialog_id session_id contact_id call_sid chat_id interaction_id transcript_id
    thread_id conv_id call_uuid call conversation dialogue dialog session
  order: sequence start start_time start_ms begin_offset_millis timestamp time created_at turn turn_index turn_number
  kind: kind call_kind call_type
  audio: audio audio_file audio_path audio_filepath caller_audio recording
  system: system system_prompt
  tool: tool_calls tool_results function_call

# A call's words may be under any of these. Exports hold a call several times over, so the fullest form comes first.
holders: >-
  transcript_with_tool_calls transcript_object artifact messages turns original items utterances chat_history history
  transcripts conversations contents paragraphs audio_segments segments transcript transcription call_transcript
  full_transcript conversation dialogue words
