<?php

// An application with no framework, for brood and for php-fpm alike.

final class Goodbye
{
    public function __destruct()
    {
        echo '[destructor]';
    }
}

final class Sessions extends SessionHandler
{
    public function write(string $id, string $data): bool
    {
        return parent::write($id, str_replace('plain', 'saved', $data));
    }
}

function uploads(): array
{
    return array_map(fn(array $file): array => [
        ...$file, 'tmp_name' => is_uploaded_file($file['tmp_name']) ? md5_file($file['tmp_name']) : null,
    ], $_FILES);
}

function describe(): void
{
    $keys = ['REQUEST_METHOD', 'REQUEST_URI', 'QUERY_STRING', 'CONTENT_TYPE', 'SCRIPT_NAME', 'PHP_SELF',
             'HTTP_X_COLOUR', 'PHP_AUTH_USER', 'PHP_AUTH_PW', 'FROM_BOOT', 'argv'];
    header('Content-Type: application/json');
    echo json_encode([
        'get' => $_GET, 'post' => $_POST, 'cookie' => $_COOKIE, 'request' => $_REQUEST,
        'files' => uploads(), 'input' => md5(file_get_contents('php://input')),
        'server' => array_map(fn(string $key): mixed => $_SERVER[$key] ?? null, $keys),
        'env' => $_ENV['FROM_BOOT'], 'getenv' => getenv('HTTP_X_COLOUR'),
        'filter' => filter_input(INPUT_GET, 'a'), 'header' => getallheaders()['X-Colour'] ?? null,
        'session' => $_SESSION ?? null, 'buffers' => ob_get_level(),
    ]);
}

function page(string $path): void
{
    switch ($path) {
        case '/redirect':
            header('Location: /elsewhere');
            exit('moved');
        case '/cookies':
            setcookie('flavour', 'salt & pepper', ['httponly' => true, 'path' => '/']);
            setcookie('second', 'two');
            header('X-Gone: soon');
            header_remove('X-Gone');
            header_register_callback(fn() => header('X-Late: yes'));
            http_response_code(201);
            break;
        case '/teapot':
            header($_GET['header']);
            break;
        case '/session':
            session_start();
            echo json_encode($_SESSION);
            $_SESSION['visit' . count($_SESSION)] = 'plain';
            break;
        case '/ending':
            $GLOBALS['goodbye'] = new Goodbye();
            register_shutdown_function(fn() => print '[shutdown]');
            ob_start(fn(string $text): string => strtoupper($text));
            exit('body');
        case '/finish':
            echo 'early';
            fastcgi_finish_request();
            echo 'late';
            for ($tries = 0; isset($_GET['wait']) && !file_exists('go') && $tries < 6000; $tries++) {
                usleep(5000);
            }
            break;
        case '/large':
            echo str_repeat('0123456789', 300000);
            break;
        case '/handled':
            set_exception_handler(fn(Throwable $error) => print "handled {$error->getMessage()}");
            throw new Exception('this');
        case '/throw':
            throw new Exception('nobody catches this'); // throw
        case '/fatal':
            register_shutdown_function(fn() => print substr(error_get_last()['message'], 0, 19));
            ini_set('memory_limit', '8M');
            str_repeat('x', 1 << 24); // fatal
            break;
        case '/half':
            echo str_repeat('x', 5000);
            throw new Exception('halfway');
        case '/spin':
            set_time_limit(1);
            for (;;); // spin
        case '/stream':
            while (ob_get_level()) {
                ob_end_flush();
            }
            register_shutdown_function(fn() => touch('aborted' . connection_aborted()));
            for (;; usleep(2000)) {
                echo "tick\n";
                flush();
            }
        case '/state':
            static $requests = 0;
            echo json_encode(['pid' => getmypid(), 'requests' => ++$requests, 'sapi' => PHP_SAPI,
                              'random' => mt_rand(), 'opcache' => opcache_is_script_cached(__FILE__),
                              'loaded' => class_exists('Lazy', false), 'line' => fgets($GLOBALS['own']),
                              'started' => $GLOBALS['started'], 'ini' => ini_get_all(null, false),
                              'script' => $_SERVER['SCRIPT_NAME']]);
            new Lazy();
            fread($GLOBALS['own'], 9000);
            break;
        case '/missing':
            http_response_code(404);
            break;
        default:
            describe();
    }
}

$_SERVER['FROM_BOOT'] = $_ENV['FROM_BOOT'] = 'dotenv';
mt_srand(1);
$own = fopen(__FILE__, 'r');
spl_autoload_register(fn(string $class) => eval("final class $class {}"));
ini_set('session.save_path', __DIR__);
session_set_save_handler(new Sessions());
register_shutdown_function(fn() => $_SERVER['REQUEST_URI'] === '/ending' && print '[boot]');

$serve = fn() => page(strtok(substr($_SERVER['REQUEST_URI'], strlen(getenv('PREFIX'))), '?'));
if (PHP_SAPI !== 'brood') {
    return $serve();
}
Brood\on_worker_start(fn() => $GLOBALS['started'] = getmypid());
return $serve;
