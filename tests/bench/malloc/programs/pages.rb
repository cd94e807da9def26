# Sixteen threads render pages, and keep the latest in a common cache.
require 'json'
require 'zlib'

cache = {}
sums = Queue.new
16.times do |seed|
  Thread.new do
    draw = Random.new(seed)
    sum = (1..2 * ARGV[0].to_i).sum do
      page = JSON.generate(Array.new(50) { |n| { id: n, text: 'x' * 2**draw.rand(3.0..13.0) } })
      cache[draw.rand(1000)] = JSON.parse(page)
      Thread.pass
      Zlib.crc32(Zlib.deflate(page, 1))
    end
    sums << sum
    sleep
  end
end
total = Array.new(16) { sums.pop }.sum
cache.clear
GC.start
puts total
$stdout.flush
$stdin.read
