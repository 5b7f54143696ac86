// The parts of the benchmark that are written in Go. `python -m benchmarks` builds and runs them.
//
//	bench load                 answers each job on stdin, a JSON line, with one on stdout
//	bench sink ADDRESS         takes OTLP traces over gRPC, and answers each line on stdin with its span count
//	bench proxy ADDRESS REDIS  serves Dapr's GetState and SaveState with nothing but the Redis calls
package main

import (
	"errors"
	"log"
	"os"
)

func main() {
	err := errors.New("usage: bench load | sink ADDRESS | proxy ADDRESS REDIS")
	switch words := os.Args[1:]; {
	case len(words) == 1 && words[0] == "load":
		err = serveJobs()
	case len(words) == 2 && words[0] == "sink":
		err = sink(words[1])
	case len(words) == 3 && words[0] == "proxy":
		err = proxy(words[1], words[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}
