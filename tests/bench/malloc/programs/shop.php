<?php
// Loads a catalog, drops a third of it, and forks four children that render pages from it.
declare(strict_types=1);
mt_srand(1);

/** @param array<int, array{name: string, tags: list<string>, price: float}> $catalog */
function render(array $catalog, int $count): int
{
    $page = new DOMDocument();
    $list = $page->appendChild($page->createElement('list'));
    $money = new NumberFormatter('de_DE', NumberFormatter::CURRENCY);
    for ($row = 0; $row < 300; $row++) {
        if ($item = $catalog[mt_rand(0, $count - 1)] ?? null) {
            $text = mb_strtoupper($item['name']) . $money->format($item['price']);
            $list->appendChild($page->createElement('item', $text . json_encode($item['tags'])));
        }
    }
    return crc32(gzdeflate(iconv('UTF-8', 'UTF-16LE', $page->saveXML())));
}

$count = 3000 * (int)$argv[1];
$catalog = [];
for ($i = 0; $i < $count; $i++) {
    $catalog[] = ['name' => "größe-$i", 'tags' => ["a$i", "b$i"], 'price' => $i / 7.0];
}
for ($i = 0; $i < $count; $i++) {
    if (mt_rand(0, 2) === 0) {
        unset($catalog[$i]);
    }
}

$children = [];
for ($child = 0; $child < 4; $child++) {
    [$ours, $theirs] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    if (pcntl_fork() === 0) {
        mt_srand($child);
        $sum = array_sum(array_map(fn(): int => render($catalog, $count), range(1, (int)$argv[1])));
        fwrite($theirs, "$sum\n");
        fgets(STDIN);
        exit;
    }
    fclose($theirs);
    $children[] = $ours;
}
echo array_sum(array_map(fn($child): int => (int)fgets($child), $children)), "\n";
fgets(STDIN);
while (pcntl_wait($status) > 0) {
    $status === 0 or exit(1);
}
