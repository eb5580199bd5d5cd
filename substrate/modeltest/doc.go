// Package modeltest holds only tests. They compare the board with a small model
// of its rules that shares no code with it: first one random verb at a time, then
// in concurrent histories from several processes.
//
// Both are seeded and quick. AINARRES_LONG=2m runs each for that long, on fresh seeds.
// testdata/mutate shows that they fail when a rule is broken.
package modeltest
