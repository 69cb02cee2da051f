# This is the part of Pipecat's frames.proto that a caller needs: each message's fields, with their number and type.
messages:
  Audio: {audio: [3, bytes], sample_rate: [4, uint32], num_channels: [5, uint32]}
  Message: {data: [1, string]}
  Interruption: {}
  Frame: {audio: [2, Audio], message: [4, Message], interruption: [5, Interruption]}

# Many bots greet only once the client has said this.
client_ready:
  label: rtvi-ai
  type: client-ready
  id: agentsim
  data: {version: 2.0.0, about: {library: agentsim}}
