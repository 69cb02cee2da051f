# Filler is made of these words, which are listed by their length.
1: a i
2: an at by in of on to up
3: and day for new old sun the way
4: blue from hill lamp near road tree with
5: after bread cloud green house river table under
6: before garden little morrow orange silver window yellow
7: another between evening harbour morning picture village weather
8: anywhere daylight hillside mountain notebook painting sunshine together
9: afternoon beautiful breakfast carefully furniture newspaper telescope yesterday
