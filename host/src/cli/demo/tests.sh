. ./shop.sh

count=0
status=0

expect() {
    count=$(( count + 1 ))
    if [ "$2" = "$3" ]; then
        echo "ok $count - $1"
    else
        echo "not ok $count - $1"
        echo "# got $2, not $3"
        status=1
    fi
}

expect "no items need no pages" "$(pages 0 10)" 0
expect "full pages need no more" "$(pages 20 10)" 2
expect "one more item needs one more page" "$(pages 21 10)" 3
expect "a half-full page counts" "$(pages 25 10)" 3
expect "a discount comes off the price" "$(discounted 2000 25)" 1500

echo "1..$count"
exit "$status"
