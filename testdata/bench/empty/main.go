// Empty is the floor: what any Go program costs to start and end.
package main

func main() {}
