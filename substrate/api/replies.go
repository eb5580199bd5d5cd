package api

// The replies here are of verbs that one package defines and another reads with
// [Call.Do]. Neither can import the other.

// Diff is the reply of the verb diff.
type Diff struct {
	Diff      string `json:"diff"`
	Truncated bool   `json:"truncated"`
}

// Transcript is the reply of the verb transcript: one page of it.
type Transcript struct {
	Claim  int64  `json:"claim"`
	Family string `json:"family"`
	Role   string `json:"role"`
	Text   string `json:"text"`
	// Offset is where to go on. More is true if there is more there already.
	Offset  int64 `json:"offset"`
	More    bool  `json:"more"`
	Running bool  `json:"running"`
}
