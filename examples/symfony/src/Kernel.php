<?php

namespace App;

use Symfony\Bundle\FrameworkBundle\FrameworkBundle;
use Symfony\Bundle\FrameworkBundle\Kernel\MicroKernelTrait;
use Symfony\Bundle\TwigBundle\TwigBundle;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\HttpKernel;
use Symfony\Component\Routing\Loader\Configurator\RoutingConfigurator;

final class Kernel extends HttpKernel\Kernel
{
    use MicroKernelTrait;

    public function registerBundles(): iterable
    {
        return [new FrameworkBundle(), new TwigBundle()];
    }

    public function getProjectDir(): string
    {
        return dirname(__DIR__);
    }

    /** Under systemd, the state directory is the one folder that the service can write in. */
    public function getCacheDir(): string
    {
        return (getenv('STATE_DIRECTORY') ?: $this->getProjectDir() . '/var') . '/cache';
    }

    public function getLogDir(): string
    {
        return dirname($this->getCacheDir());
    }

    private function configureContainer(ContainerConfigurator $container): void
    {
        $container->extension('framework', [
            'secret' => '%env(string:default::APP_SECRET)%',
            'router' => ['utf8' => true],
            'session' => [
                'storage_factory_id' => 'session.storage.factory.native',
                'handler_id' => 'session.handler.native_file',
                'save_path' => $this->getLogDir() . '/sessions',
            ],
        ]);
        $services = $container->services()->defaults()->autowire()->autoconfigure();
        $services->set(Notices::class);
        $services->set(Pages::class)->tag('controller.service_arguments');
    }

    private function configureRoutes(RoutingConfigurator $routes): void
    {
        $routes->add('hello', '/{name}')->controller([Pages::class, 'hello'])
            ->defaults(['name' => 'stranger']);
        $routes->add('count', '/visits/count')->controller([Pages::class, 'count']);
    }
}
