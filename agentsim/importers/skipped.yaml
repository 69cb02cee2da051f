# Why something in a log was skipped: its name in result.json, and the words that a person is told.
no_latency: replies whose latency is missing, zero or negative
latency_disagrees: logged latencies that the timestamps contradict, replaced by theirs
impossible_time: times that cannot be true
caller_went_on: lines after which the caller went on within {patience:g} s, joined to the next
caller_hung_up: last lines after which the call ended within {patience:g} s
agent_hung_up: last lines after which the agent ended the call
no_turns: calls in which the caller took no turn
no_times: reports or spans with no time
no_turn_span: spans whose turn is in none of the files
duplicate: reports or spans that were read already
damaged: records that are not whole JSON
not_a_log: records that are neither a report nor a trace
empty_file: files with no record
