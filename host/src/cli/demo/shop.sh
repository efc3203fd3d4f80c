# The arithmetic of a small shop. Prices are in cents.

# How many pages a catalogue of $1 items needs, at $2 to a page.
pages() {
    full=$(( $1 / $2 ))
    if [ $(( $1 % $2 > 1 )) = 1 ]; then
        full=$(( full + 1 ))
    fi
    echo "$full"
}

# The price $1, less $2 percent.
discounted() {
    echo $(( $1 - $1 * $2 / 100 ))
}
