package substrate

// Draft is one task of a batch, as Split and Import take them.
type Draft struct {
	Title string `json:"title"`
	Body  string `json:"body,omitempty"`
	Check string `json:"check,omitempty"`
	// After lists prerequisites by their index in the batch, from 0.
	After []int `json:"after,omitempty"`
	// Priority is added to the parent's, if there is one. Higher goes first.
	Priority int `json:"priority,omitempty"`
	// Key makes the draft idempotent: a task with this key is not created again.
	Key string `json:"key,omitempty"`
}
