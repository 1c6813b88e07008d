package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"kubehook"
	"kubehook/cache"
	"kubehook/state"
)

// goThroughManyObjects takes three times as many as the host lets it hold, and keeps a few throughout.
func goThroughManyObjects(*kubehook.Event, *kubehook.Object) error {
	var kept []*kubehook.Object
	for i := range 30_000 {
		for object, err := range cache.List("configmaps", kubehook.Selection{}) {
			if err != nil {
				return err
			}
			if i%10_000 == 0 {
				kept = append(kept, object)
			}
		}
	}
	fmt.Println(kept)
	return nil
}

// readLargeValues has the host allocate twice the limit on memory, while the plugin allocates next to nothing.
func readLargeValues(*kubehook.Event, *kubehook.Object) error {
	if err := state.Set(strings.Repeat("k", 1<<20), true); err != nil {
		return err
	}
	total := 0
	for range 256 {
		total += len(state.Keys("")[0])
	}
	fmt.Println(total>>20, "MiB")
	return nil
}

// readAmongGoroutines has the host allocate during collections, while other goroutines wait to call it too.
func readAmongGoroutines(_ *kubehook.Event, object *kubehook.Object) error {
	expected := string(object.JSON())
	failures := make([]error, 4)
	var readers sync.WaitGroup
	for i := range failures {
		readers.Go(func() {
			for range 5_000 {
				cached, err := cache.Get("configmaps", object.Key())
				if err != nil {
					failures[i] = err
					return
				}
				json := cached.JSON()
				runtime.Gosched()
				if string(json) != expected {
					failures[i] = errors.New("the object's JSON was overwritten")
				}
			}
		})
	}
	readers.Wait()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println("collected:", stats.NumGC > 2)
	return errors.Join(failures...)
}

func waitForGoroutines(*kubehook.Event, *kubehook.Object) error {
	start := time.Now()
	woken := make(chan int)
	for _, seconds := range []int{2, 1} {
		go func() {
			time.Sleep(time.Duration(seconds) * time.Second)
			woken <- seconds
		}()
	}
	fmt.Println(<-woken, <-woken, time.Since(start).Round(time.Second))
	return nil
}

func leaveTimer(*kubehook.Event, *kubehook.Object) error {
	time.AfterFunc(time.Second, func() { fmt.Println("the timer fired") })
	return nil
}

func panicInGoroutine(*kubehook.Event, *kubehook.Object) error {
	go panic("nobody recovers this")
	return nil
}
