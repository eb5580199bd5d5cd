package substrate_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"ainarres/substrate"
)

// sure stands in for error handling.
func sure[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A board as a job queue: one lane, one family, and a worker that drains it.
func Example() {
	ctx := context.Background()
	folder := sure(os.MkdirTemp("", "board"))
	defer os.RemoveAll(folder)
	board := sure(substrate.Create(ctx, filepath.Join(folder, "board.db")))
	defer board.Close()

	owner := sure(board.Owner())
	if err := owner.Apply(ctx, substrate.Workflow{
		Lanes:    []substrate.Lane{{Name: "jobs", Stages: []substrate.Stage{{Name: "todo", Role: "worker", Next: "done"}}}},
		Families: []substrate.Family{{Name: "mailer", Lanes: []string{"jobs"}, Roles: []string{"worker"}}},
		Limits:   substrate.DefaultLimits(),
	}); err != nil {
		panic(err)
	}
	write := sure(owner.Add(ctx, substrate.NewTask{Lane: "jobs", Title: "Write the letter"}))
	sure(owner.Add(ctx, substrate.NewTask{Lane: "jobs", Title: "Post it", Priority: 9, After: []substrate.Ref{substrate.Number(write.Number)}}))
	sure(owner.Add(ctx, substrate.NewTask{Lane: "jobs", Title: "Buy stamps", Priority: 1}))

	token := sure(owner.Mint(ctx, substrate.TokenRequest{Family: "mailer"}))
	worker := sure(board.Authenticate(token.Token))
	for {
		claimed, err := worker.Claim(ctx, "jobs", 0)
		if substrate.CodeOf(err) == substrate.CodeEmpty {
			break
		}
		fmt.Println(sure(claimed, err).Task.Title)
		sure(worker.Advance(ctx, substrate.Verdict{}))
	}
	fmt.Println(sure(owner.Report(ctx, substrate.ReportQuery{})).Verdict)
	// Output:
	// Buy stamps
	// Write the letter
	// Post it
	// drained
}

// A refusal has a code for programs and a sentence for people.
func ExampleCodeOf() {
	ctx := context.Background()
	folder := sure(os.MkdirTemp("", "board"))
	defer os.RemoveAll(folder)
	board := sure(substrate.Create(ctx, filepath.Join(folder, "board.db")))
	defer board.Close()

	token := sure(sure(board.Owner()).Mint(ctx, substrate.TokenRequest{Monitor: true}))
	monitor := sure(board.Authenticate(token.Token))
	err := monitor.Pause(ctx)
	fmt.Println(substrate.CodeOf(err))
	fmt.Println(err)
	// Output:
	// forbidden
	// this is for the operator or owner, and the caller is the monitor; a monitor token can only read
}
