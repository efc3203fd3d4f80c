package abi

// The memory that the host reads from and writes to.
//
// The host asks for memory by calling cabi_realloc, and traps if that calls an import. Go's allocator may do so at any
// time: it starts the garbage collector, which reads the clock. The collector also can't see the addresses that the
// host writes. So this memory lies outside Go's heap, values are copied in and out, and each call uses it afresh.

import "unsafe"

// Address is a place in the component's memory.
type Address uint32

const pageSize = 64 << 10

// The block that memory is taken from. None of these may have an initializer, because reallocate runs before those do.
var blockStart, blockFree, blockEnd Address

// isRuntimeReady is false while the Go runtime is starting.
var isRuntimeReady bool

func init() {
	isRuntimeReady = true
}

// sbrk takes whole pages from the end of the memory. Growing the memory in any other way would confuse the runtime.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

//go:linkname systemstack runtime.systemstack
//go:noescape
func systemstack(run func())

// reallocate and all that it calls are `nosplit`, because growing a goroutine's stack may read the clock too.
//
//go:wasmexport cabi_realloc
//go:nosplit
func reallocate(old Address, oldSize, alignment, size uint32) Address {
	if !isRuntimeReady {
		// The runtime's first WASI call makes the WASI adapter ask for its stack and state, which it keeps for good.
		return takePages(size)
	}
	address := allocate(size, alignment)
	copy(bytesAt(address, size), bytesAt(old, oldSize))
	return address
}

// allocate gives memory that lasts until the next releaseAll.
//
//go:nosplit
func allocate(size, alignment uint32) Address {
	address := alignUp(blockFree, alignment)
	if size > uint32(blockEnd-address) {
		// The old block is still in use, and is never used again after this call. Doubling bounds what is lost.
		blockSize := uint32(alignUp(Address(max(size, 2*uint32(blockEnd-blockStart))), pageSize))
		blockStart = takePages(blockSize)
		blockEnd = blockStart + Address(blockSize)
		address = blockStart
	}
	blockFree = address + Address(size)
	return address
}

func releaseAll() {
	blockFree = blockStart
}

// takePages needs no check for failure, because the host stops a role that goes over its limit on memory.
//
//go:nosplit
func takePages(size uint32) (address Address) {
	systemstack(func() { address = Address(uintptr(sbrk(uintptr(size)))) })
	return address
}

//go:nosplit
func alignUp(address Address, alignment uint32) Address {
	return (address + Address(alignment-1)) &^ Address(alignment-1)
}

// bytesAt gives a view of the memory, not a copy.
//
//go:nosplit
func bytesAt(address Address, size uint32) []byte {
	if size == 0 {
		// The address of an empty value may be anything, and the runtime must not take it for a pointer.
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
}

// store copies bytes to where the host can read them. The place is aligned for any type.
func store[Bytes string | []byte](bytes Bytes) Address {
	address := allocate(uint32(len(bytes)), 8)
	copy(bytesAt(address, uint32(len(bytes))), bytes)
	return address
}
